/** A bug in the demo's repository, which is in testbed/. */
export interface Bug {
  repo: string;
  /** The bug is in lib/NAME.sh, and its tests are in tests/NAME.sh. */
  name: string;
  report: string;
  /** Part of one line of the source, and two things to put in its place. */
  broken: string;
  right: string;
  wrong: string;
  /** The test that the agent does not see. */
  hiddenTest: string;
}

export const BUGS: Bug[] = [
  {
    repo: "demo/text",
    name: "slug",
    report: 'slug leaves extra dashes\n\n`slug "Hello, World!"` prints `hello--world-`. It should print `hello-world`.',
    broken: `echo "\${text// /-}"`,
    right: "echo $text | tr ' ' -",
    wrong: `echo "$text" | tr -s ' ' -`,
    hiddenTest: 'check "slug drops punctuation" "hello-world" slug "Hello, World!"',
  },
  {
    repo: "demo/text",
    name: "shorten",
    report: "shorten cuts text that fits\n\n`shorten teaspoon 8` prints `teasp...`, though the word has 8 letters.",
    broken: "< width",
    right: "<= width",
    wrong: "< width + 3",
    hiddenTest: 'check "shorten keeps text that just fits" "teaspoon" shorten "teaspoon" 8',
  },
  {
    repo: "demo/text",
    name: "extension",
    report: "extension is wrong for names with several dots\n\n`extension report.v2.pdf` prints `v2.pdf`, not `pdf`.",
    broken: "name#*.",
    right: "name##*.",
    wrong: "name%.*",
    hiddenTest: 'check "extension follows the last dot" "pdf" extension "report.v2.pdf"',
  },
  {
    repo: "demo/numbers",
    name: "leap",
    report: "1900 is counted as a leap year\n\n`days_in_year 1900` prints 366. That year had 365 days.",
    broken: "year % 4 == 0",
    right: "year % 4 == 0 && year % 100 != 0 || year % 400 == 0",
    wrong: "year % 4 == 0 && year % 100 != 0",
    hiddenTest: 'check "other centuries do not leap" 365 days_in_year 1900',
  },
  {
    repo: "demo/numbers",
    name: "median",
    report: "median is wrong when the numbers differ in length\n\n`median 9 10 200` prints 200. It should print 10.",
    broken: "| sort",
    right: "| sort -n",
    wrong: "| sort -u",
    hiddenTest: 'check "median orders by value" 10 median 9 10 200',
  },
  {
    repo: "demo/numbers",
    name: "seconds",
    report: "seconds fails on 08 and 09\n\n`seconds 08:09` stops with `value too great for base`. It should print 489.",
    broken: "minutes * 60 + rest",
    right: "10#$minutes * 60 + 10#$rest",
    wrong: "10#$minutes * 60 + rest",
    hiddenTest: 'check "seconds reads leading zeros" 489 seconds 08:09',
  },
];
