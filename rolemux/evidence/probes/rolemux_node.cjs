// Every Node process loads this first. It makes Jest, Vitest and `node --test` run only the wanted files,
// and asks the first two for their JSON reports.
const fs = require("fs");
const path = require("path");

function probe() {
  const { reports, files } = require("./order.json");
  const script = fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
  if (process.env.NODE_TEST_CONTEXT) {
    delete process.env.ROLEMUX_PROBES;
    if (files && !files.includes(script)) process.exit(0);
    return;
  }
  const found = /\/(jest)(?:-cli)?\/bin\/jest\.js$|\/(vitest)\/vitest\.mjs$/.exec(script);
  if (!found) return;
  delete process.env.ROLEMUX_PROBES;
  const runner = found[1] || found[2];
  const report = path.join(reports, `${Date.now()}-${process.pid}.${runner}`);
  fs.writeFileSync(report, "");
  const given = process.argv.splice(2).filter((word) => !word.startsWith("--coverage"));
  // A further path would widen a choice that the command has made itself.
  const wanted = files && !given.some(namesTests) ? files : [];
  if (runner === "jest") {
    const patterns = wanted.map((file) => `${file.replace(/[^\w/]/g, "\\$&")}$`);
    process.argv.push(...patterns, ...given, "--json", `--outputFile=${report}`, "--coverage=false");
  } else {
    process.argv.push(...given, ...wanted, "--reporter=json", `--outputFile.json=${report}`);
    process.argv.push("--coverage.enabled=false");
  }
  if (!given.includes("--passWithNoTests")) process.argv.push("--passWithNoTests");
  // Jest sets its exit code in a listener of its own, which would come after one of ours.
  const emit = process.emit;
  process.emit = function (event, ...rest) {
    const result = emit.call(this, event, ...rest);
    if (event === "exit") process.exitCode = 0;
    return result;
  };
}

function namesTests(word) {
  return fs.existsSync(word) && (fs.statSync(word).isDirectory() || /\.(test|spec)\./.test(word));
}

if (process.env.ROLEMUX_PROBES === __dirname && process.argv[1]) probe();
