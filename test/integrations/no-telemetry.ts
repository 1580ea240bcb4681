// CopilotKit reads these as it loads, so this is imported ahead of it.
process.env.COPILOTKIT_TELEMETRY_DISABLED = "true";
process.env.DO_NOT_TRACK = "1";
