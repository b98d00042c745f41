import { db } from "@shop/platform";
import { publish } from "../events";

export interface Scan {
  parcelId: string;
  code: "COLLECTED" | "IN_TRANSIT" | "DELIVERED";
  at: string;
}

export async function recordScan(scan: Scan): Promise<void> {
  const { orderId } = await db.parcels.get(scan.parcelId);
  await db.scans.upsert(scan);
  if (scan.code === "COLLECTED") {
    await publish({ type: "order.shipped", orderId });
  } else if (scan.code === "DELIVERED") {
    await publish({ type: "order.delivered", orderId });
  }
}
