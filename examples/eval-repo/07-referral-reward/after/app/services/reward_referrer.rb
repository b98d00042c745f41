class RewardReferrer
  REWARD = 15

  # Runs once for an account, on its first complete order.
  def self.call(account)
    referrer = account.referrer
    return unless referrer

    account.with_lock do
      next if account.referral_rewarded_at

      account.update!(referral_rewarded_at: Time.current)
      referrer.wallet.credit(REWARD, reference: "referral-#{account.id}")
      AccountMailer.notice(referrer, "A friend ordered, so you get $#{REWARD}.").deliver_later
    end
  end
end
