// The server supplies rally.js. This gives it types within Rally's repository, and is not part of a new project.
export * from "@rally/client";
