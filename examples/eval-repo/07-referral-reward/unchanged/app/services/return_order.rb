class ReturnOrder
  def self.call(order)
    order.transaction do
      order.update!(state: "returned")
      order.account.wallet.credit(order.total_cents, reference: "return-#{order.id}")
    end
  end
end
