import { setTimeout as sleep } from "node:timers/promises";
import { ToolError } from "ag-ui-actors";

export interface Order {
  orderId: string;
  item: string;
  total: string;
  status: "shipped" | "delivered" | "refunded";
}

const STOCK: Order[] = [
  { orderId: "A-1001", item: "Trail running shoes", total: "$129.00", status: "shipped" },
  { orderId: "A-1002", item: "Pour-over kettle", total: "$64.50", status: "delivered" },
  { orderId: "A-1003", item: "Desk lamp", total: "$38.00", status: "delivered" },
];

/** Long enough to see a tool run, and to stop it. */
const LATENCY_MS = 900;

/** Stands in for a shop's database and its payment provider. */
export function createShop() {
  const orders = structuredClone(STOCK);
  const refunds = new Map<string, { orderId: string; refunded: string }>();

  async function find(orderId: string): Promise<Order> {
    await sleep(LATENCY_MS);
    const order = orders.find((each) => each.orderId === orderId);
    if (!order) throw new ToolError(`There is no order ${orderId}.`);
    return order;
  }

  async function refund(orderId: string, idempotencyKey: string) {
    const order = await find(orderId);
    if (!refunds.has(idempotencyKey)) {
      if (order.status === "refunded") throw new ToolError(`${orderId} was already refunded.`);
      order.status = "refunded";
      refunds.set(idempotencyKey, { orderId, refunded: order.total });
    }
    return refunds.get(idempotencyKey);
  }

  return { find, refund };
}
