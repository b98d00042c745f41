class Wallet < ApplicationRecord
  belongs_to :account
  has_many :entries

  # Amounts are in cents. A second credit with the same reference does nothing.
  def credit(amount, reference:)
    with_lock do
      next if entries.exists?(reference: reference)

      entries.create!(cents: amount, reference: reference)
      increment!(:balance_cents, amount)
    end
  end

  def balance
    format("$%.2f", balance_cents / 100.0)
  end
end
