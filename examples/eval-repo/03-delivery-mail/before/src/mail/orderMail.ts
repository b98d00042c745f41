import { db, mailer } from "@shop/platform";
import type { OrderEvent } from "../events";

async function tell(event: OrderEvent, subject: string): Promise<void> {
  const order = await db.orders.get(event.orderId);
  await mailer.send({ to: order.email, subject: `${subject} (${order.number})` });
}

export async function onPlaced(event: OrderEvent): Promise<void> {
  await tell(event, "We have your order");
}

export async function onShipped(event: OrderEvent): Promise<void> {
  await tell(event, "Your order is on its way");
}
