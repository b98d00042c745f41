class AddReferralRewardedAt < ActiveRecord::Migration[7.2]
  def change
    add_column :accounts, :referral_rewarded_at, :datetime
  end
end
