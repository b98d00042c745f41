import type { OrderEvent } from "../events";
import { onPlaced, onShipped } from "../mail/orderMail";

export type Handler = (event: OrderEvent) => Promise<void>;

// Some events are only for the warehouse, which has its own consumer.
export const routes: Partial<Record<OrderEvent["type"], Handler>> = {
  "order.placed": onPlaced,
  "order.shipped": onShipped,
};
