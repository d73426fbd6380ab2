import { type DoctorCheck, doctor } from "../api/doctor.ts";
import { plainLine } from "../text/terminal-text.ts";

export default async function (name: string | undefined): Promise<void> {
  const checks = await doctor(name, { onCheck: print });
  if (checks.some(({ state }) => state === "fail")) process.exitCode = 1;
}

function print({ state, subject, finding }: DoctorCheck): void {
  console.log(`${(state === "fail" ? "FAIL" : state).padEnd(6)}${subject.padEnd(11)}${plainLine(finding)}`);
}
