import { queue } from "@shop/platform";

export interface OrderEvent {
  type:
    | "order.placed"
    | "order.picked"
    | "order.shipped";
  orderId: string;
}

// The queue drops a second message with the same key.
export function publish(event: OrderEvent): Promise<void> {
  return queue.send("orders", event, { key: `${event.type}:${event.orderId}` });
}
