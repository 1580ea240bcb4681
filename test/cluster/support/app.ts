import { host } from "./host.js";

host();
