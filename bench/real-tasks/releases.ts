/** A project's source release from just before the fixes of some Verified tasks. */
export interface Release {
  project: string;
  release: string;
  python: string;
  requirements: string;
  tasks: string[];
}

const SYMPY = { project: "sympy", python: "3.9", requirements: "mpmath==1.3.0" };

export const RELEASES: Release[] = [
  {
    ...SYMPY,
    release: "1.11.1",
    tasks: [23824, 23950, 24066, 24213, 24443, 24539, 24661].map((number) => `sympy__sympy-${number}`),
  },
  { ...SYMPY, release: "1.9", tasks: ["sympy__sympy-22714", "sympy__sympy-22914"] },
  {
    project: "flask",
    release: "2.2.3",
    python: "3.11",
    requirements: "pytest==7.3.0 Werkzeug==2.2.3 Jinja2==3.1.2 itsdangerous==2.1.2 click==8.1.3",
    tasks: ["pallets__flask-5014"],
  },
  {
    project: "django",
    release: "4.1.3",
    python: "3.9",
    requirements: "asgiref==3.6.0 sqlparse==0.4.3",
    tasks: ["django__django-16255", "django__django-16333"],
  },
  {
    project: "pytest",
    release: "7.1.2",
    python: "3.9",
    requirements: "setuptools-scm==7.1.0 attrs==23.1.0 iniconfig==2.0.0 pluggy==0.13.1 py==1.11.0 tomli==2.0.1",
    tasks: ["pytest-dev__pytest-10051", "pytest-dev__pytest-10081"],
  },
];
