#!/usr/bin/env node
// The command line. Each command has a file in this folder, which parses, calls src/api and prints.
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { messageOf, Refusal } from "../formats/errors.ts";
import { VERSION } from "../formats/installation.ts";
import { plain } from "../text/terminal-text.ts";

// These are spelled out here, since importing them from the API would slow the start of every command.
const REPORT_FORMATS = ["table", "json", "md", "latex", "csv", "html"];
const EXPORT_FORMATS = ["preds", "atif", "leaderboard"];
const FIGURE_KINDS = ["rates", "cost", "differences", "context"];

const program = new Command("swetrial")
  .description(
    "Run a SWE-bench experiment as a pre-registered trial. Commands find the project from the current folder.",
  )
  .version(VERSION)
  .exitOverride()
  .configureHelp({ subcommandTerm: (one) => one.name() })
  .addHelpText("after", examples("demo", "report published", "init mine", "run mine --split tuning"));

/**
 * A command's file is loaded only when it is called, to keep start-up quick. Its default export gets the arguments
 * and then the options. One that ends with work left undone sets `process.exitCode`.
 */
function command(usage: string, description: string, ...shown: string[]): Command {
  const defined = program.command(usage).description(description);
  return defined.addHelpText("after", examples(...shown)).action(async (...args) => {
    const { default: action } = await import(`./${defined.name()}.js`);
    await action(...args);
  });
}

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  swetrial ${line}`).join("\n")}`;
}

const wholeNumberUpTo = (most: number) => (text: string) => {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${most}.`);
};
const wholeNumber = wholeNumberUpTo(9999);
/** For a number whose range the API checks. */
const digits = (text: string) => (/^\d+$/.test(text) ? Number(text) : Number.NaN);

// Options that several commands take.
const split = (description = "default: formal once it has started, and tuning until then") =>
  new Option("--split <split>", description).choices(["tuning", "formal"]);
const redis = (description: string) => new Option("--redis <url>", description).env("SWETRIAL_REDIS_URL");
const concurrency = () =>
  new Option("--concurrency <n>", "containers at once (default: what the machine and the model allow)").argParser(
    wholeNumber,
  );
const ONLY_ARMS = ["--arm <arm...>", "only these arms"] as const;
const COMPARE = ["--compare <arms...>", "ARM BASELINE: add an exploratory comparison"] as const;
const REPEAT = ["--repeat <n>", "which repeat (default: 1)", wholeNumber] as const;

/** Adds the options of a command that runs trials. */
function runsTrials(defined: Command): Command {
  return defined.addOption(concurrency()).addOption(redis("use a fleet's Redis, not a private one and a local worker"));
}

/** Adds the options of a command that is about one trial. */
function choosesTrial(defined: Command): Command {
  return defined
    .addOption(split("default: the one that has the task"))
    .option("--arm <arm>", "which arm")
    .option(...REPEAT);
}

program.commandsGroup("Get started:");
command("demo", "run a whole small experiment, offline, with a scripted model", "demo");
command("practice", "open a shell with the demo's tasks and its scripted model, for the tutorial", "practice");
command("init <name>", "write a commented experiments/NAME.yaml", "init mine").option(
  "--model <provider/name>",
  "start from this model and its list prices, such as anthropic/claude-opus-5-5",
);
command(
  "doctor [name]",
  "check the machine and, for an experiment, make one real tool call with each model",
  "doctor",
  "doctor mine",
);
runsTrials(
  command(
    "try <name> <task...>",
    "run a few tasks now, with no registration, and show their steps",
    "try mine django__django-11095 --arm full",
  ).option(...ONLY_ARMS),
);

program.commandsGroup("Run an experiment:");
command("register <name>", "pin the dataset, draw both splits and open the ledger", "register mine");
runsTrials(
  command("controls <name>", "prove each task: its gold patch resolves and a no-op does not", "controls mine"),
);
runsTrials(
  command("run <name>", "run or resume a split", "run mine --split tuning", "run mine --split formal --dry-run")
    .addOption(split("which tasks").makeOptionMandatory())
    .option(...ONLY_ARMS)
    .option("--dry-run", "list what would run, with its cost projected from tuning"),
);
command("freeze <name>", "lock all that can change a result", "freeze mine").option(
  "--without-controls",
  "freeze although the controls have not run; the ledger records it",
);
command("amend <name>", "record a change to the plan", 'amend mine --reason "Raise the budget"')
  .requiredOption("--reason <text>", "why the plan changes")
  .option("--repin", "drop the pinned images and context windows, to be pinned again at their next use")
  .option("--without-controls", "let the formal run go on although no controls cover the amended plan");
runsTrials(
  command(
    "regrade <name>",
    "grade stored patches again, on record, with no model call",
    'regrade mine --reason "A flaky test" --task django__django-11095',
  )
    .requiredOption("--reason <text>", "why they are graded again")
    .addOption(split())
    .option(...ONLY_ARMS)
    .option("--task <task...>", "only these tasks"),
);
command("worker", "join a fleet", "worker --redis rediss://:PASSWORD@redis.example.org:6379")
  .addOption(redis("the fleet's Redis").makeOptionMandatory())
  .addOption(concurrency());

program.commandsGroup("See the results:");
command("status <name>", "show progress, spend and workers", "status mine").addOption(
  redis("also list this fleet's workers"),
);
command(
  "report <name|file>",
  "give rates, intervals, costs and comparisons",
  "report published",
  "report mine --out report.html",
  "report outcomes.csv --compare new old",
)
  .addOption(split())
  .option("--out <file>", "write to a file")
  .addOption(new Option("--format <format>", "default: by the ending of --out, or else table").choices(REPORT_FORMATS))
  .option(...COMPARE)
  .option(
    "--prices <prices>",
    "price the tokens again, as in [MODEL:]input=4,cached_input=0.4,output=20; once for each model",
    (one, all: string[] = []) => [...all, one],
  )
  .option("--tasks <n>", "how many tasks were run, for a file that names only some", wholeNumberUpTo(100_000));
command("view <name|file>", "serve the report on this machine, live while a run goes on", "view mine")
  .addOption(split())
  .option("--port <n>", "where to listen (default: 7480, or a free port if that is taken)", digits)
  .addOption(redis("also list this fleet's workers"));
choosesTrial(
  command("show <name> <task>", "show one trial, step by step", "show mine django__django-11095 --arm full"),
).option("--follow", "print the steps of a running trial as they come");
choosesTrial(
  command(
    "shell <name> <task>",
    "open a shell in a task's container, with a trial's patch",
    "shell mine django__django-11095 --arm full",
  ),
);
command(
  "plot <name|file>",
  "draw one figure, as SVG or PDF",
  "plot mine --out rates.pdf",
  "plot mine --kind differences --out differences.svg",
)
  .requiredOption("--out <file>", "a file that ends in .svg or .pdf")
  .addOption(new Option("--kind <kind>", "what to draw").choices(FIGURE_KINDS).default("rates"))
  .addOption(split())
  .option("--arm <arm...>", "only these rows")
  .option(...COMPARE)
  .option("--task <task>", "with --kind context, only this task");

program.commandsGroup("Check and exchange results:");
command("verify <name>", "check the ledger, plan and results against each other", "verify mine");
runsTrials(
  command(
    "import <name> <file|folder>",
    "add another agent's predictions or outcomes as an arm",
    "import mine preds.json --arm other",
  )
    .requiredOption("--arm <arm>", "the new arm's name")
    .option("--repeat <n>", "which repeat of the arm the file holds", wholeNumber)
    .addOption(new Option("--absent <as>", "how to count tasks that the file lacks").choices(["missing", "unresolved"]))
    .addOption(split("default: formal once the plan is frozen")),
);
command(
  "export <name>",
  "write results in an outside format",
  "export mine --format preds --arm full --out preds.jsonl",
)
  .addOption(new Option("--format <format>", "what to write").choices(EXPORT_FORMATS).makeOptionMandatory())
  .addOption(split())
  .option("--arm <arm>", "which arm")
  .option(...REPEAT)
  .option("--out <path>", "a file for preds, and otherwise a new folder");

program.commandsGroup("Help:").helpCommand(true);

/** If a `using` clean-up fails after an error, JavaScript wraps the two. The first is the one worth telling. */
function firstError(error: unknown): unknown {
  return error instanceof Error && "suppressed" in error ? firstError(error.suppressed) : error;
}

try {
  await program.parseAsync();
} catch (thrown) {
  const error = firstError(thrown);
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(plain(messageOf(error)));
    process.exitCode = error instanceof Refusal ? 2 : 1;
  }
}
