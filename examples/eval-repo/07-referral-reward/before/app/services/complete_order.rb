class CompleteOrder
  def self.call(order)
    order.with_lock do
      next if order.state == "complete"

      order.update!(state: "complete", completed_at: Time.current)
      AccountMailer.notice(order.account, "Order #{order.number} is complete.").deliver_later
    end
  end
end
