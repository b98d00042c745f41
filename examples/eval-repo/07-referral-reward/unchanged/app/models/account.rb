class Account < ApplicationRecord
  belongs_to :referrer, class_name: "Account", optional: true
  has_one :wallet, dependent: :destroy
  has_many :orders

  after_create :create_wallet!
end
