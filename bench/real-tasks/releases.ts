/** A project's source release from just before the fixes of some Verified tasks. */
export interface Release {
  project: string;
  release: string;
  python: string;
  requirements: string;
  tasks: string[];
}

const SYMPY = { project: "sympy", python: "3.9", requirements: "mpmath==1.3.0" };
const DJANGO = { project: "django", python: "3.9", requirements: "asgiref==3.6.0 sqlparse==0.4.3" };
const PYTEST = {
  project: "pytest",
  python: "3.9",
  requirements: "setuptools-scm==7.1.0 attrs==23.1.0 iniconfig==2.0.0 pluggy==0.13.1 py==1.11.0 tomli==2.0.1",
};

const ids = (repo: string, ...numbers: number[]) => numbers.map((number) => `${repo}-${number}`);

export const RELEASES: Release[] = [
  { ...SYMPY, release: "1.11.1", tasks: ids("sympy__sympy", 23824, 23950, 24066, 24443, 24661) },
  { ...SYMPY, release: "1.10.1", tasks: ids("sympy__sympy", 23413, 23534) },
  { ...DJANGO, release: "4.0.6", tasks: ids("django__django", 15814, 15851, 15863) },
  { ...PYTEST, release: "7.1.2", tasks: ids("pytest-dev__pytest", 10051, 10081) },
];
