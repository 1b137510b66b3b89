// browser.js SCRIPT [ARGUMENT...]: runs the body of an async function with Playwright and the
// system's Chromium, and prints what it returns as JSON. The body can use `open` and `args`.
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const executablePath =
  process.env.CHROMIUM ??
  execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"])
    .toString()
    .trim();
const browser = await chromium.launch({
  executablePath,
  // Chromium looks up its maker's hosts even when it has been told to leave the network alone.
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
  ],
  timeout: 170000,
});
const problems = [];

// Any script error, dialog, or request for more than files fails the run.
async function open(path, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(120000);
  page.requested = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => {
    if (message.type() === "error" && !options.isForeign) problems.push(message.text());
  });
  page.on("dialog", (dialog) => {
    if (options.answer) return dialog.accept(options.answer);
    problems.push(`a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("request", (request) => page.requested.push(request.url()));
  await context.route(/^(?!file:|data:|blob:)/, (route) => route.abort());
  await page.goto(pathToFileURL(path).href);
  return page;
}

const AsyncFunction = open.constructor;
try {
  const result = await new AsyncFunction("open", "args", process.argv[2])(
    open,
    process.argv.slice(3),
  );
  if (problems.length) throw new Error(problems.join("\n"));
  console.log(JSON.stringify(result ?? null));
} finally {
  if (problems.length) console.error(problems.join("\n"));
  await browser.close();
}
