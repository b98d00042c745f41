import { queue } from "@shop/platform";
import type { OrderEvent } from "../events";
import { routes } from "./routes";

for await (const message of queue.consume<OrderEvent>("orders", { group: "mail" })) {
  try {
    await routes[message.body.type]?.(message.body);
    await message.ack();
  } catch (error) {
    console.error(error);
    await message.retryLater();
  }
}
