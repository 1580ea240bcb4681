import { mongoStore } from "ag-ui-actors/mongodb";
import { storeConformance } from "ag-ui-actors/testing";
import { test } from "vitest";
import { freshDb } from "../support/mongo.js";

storeConformance({ test, createStore: () => mongoStore(freshDb()) });
