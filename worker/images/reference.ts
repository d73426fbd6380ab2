export const HUB = "docker.io";

export interface ImageReference {
  registry: string;
  path: string;
  /** `:TAG` or `@DIGEST`. */
  version: string;
}

export function parseReference(name: string): ImageReference {
  const [, repository = "", tag = ":latest", digest] = /^(.*?)(:[^:/@]+)?(@.*)?$/s.exec(name) ?? [];
  const [first = "", ...rest] = repository.split("/");
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const registry = hasRegistry ? first.replace(/^index\.docker\.io$/, HUB) : HUB;
  const path = hasRegistry ? rest.join("/") : repository;
  return { registry, path: registry === HUB && !path.includes("/") ? `library/${path}` : path, version: digest ?? tag };
}

export function formatReference({ registry, path, version }: ImageReference): string {
  return `${registry}/${path}${version}`;
}

/** `mirror` is a host, with or without a scheme and a path, that takes the place of the image's registry. */
export function throughMirror(reference: ImageReference, mirror: string): ImageReference {
  const [registry = "", ...prefix] = mirror.replace(/^https?:\/\/|\/+$/g, "").split("/");
  return { ...reference, registry, path: [...prefix, reference.path].join("/") };
}

/** The names that an image may have on an engine. It is pulled by the first. */
export function sourcesOf(name: string, mirror: string | undefined): [ImageReference, ...ImageReference[]] {
  const reference = parseReference(name);
  return mirror ? [throughMirror(reference, mirror), reference] : [reference];
}
