import { memoryStore } from "ag-ui-actors";
import { storeConformance } from "ag-ui-actors/testing";
import { test } from "vitest";

storeConformance({ test, createStore: () => memoryStore() });
