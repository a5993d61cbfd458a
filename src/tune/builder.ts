import { readFileSync } from 'node:fs';
import type { CheckRequest } from '../check/check.js';
import type { Built } from '../cuda/build.js';
import type { Variant } from '../results/tuning.js';
import { digest, digestFiles } from '../system/cache.js';
import { remember } from '../system/collections.js';
import { MemlaneError } from '../system/errors.js';
import { substitute } from './space.js';
import type { Candidate, Subject } from './subject.js';

/** Builds variants. Those that differ only in their launch share a build. */
export class Builder {
  private readonly builds = new Map<string, Promise<Built>>();
  private macros?: string[];

  constructor(
    private readonly request: CheckRequest,
    private readonly subject: Subject,
  ) {}

  async candidateOf(variant: Variant): Promise<Candidate> {
    const definitions = (this.macros ?? Object.keys(variant)).map((name) => `-D${name}=${variant[name]}`);
    const launch = this.request.launch && substitute(this.request.launch, variant);
    const request = { ...this.request, launch, nvccFlags: [...this.request.nvccFlags, ...definitions] };
    const key = `${definitions} ${launch?.split('<<<')[0]}`;
    return { request, built: await remember(this.builds, key, () => this.subject.build(request)) };
  }

  /** Builds the original, and learns from its files which parameters the code uses. Gives the job's identity too. */
  async start(original: Variant): Promise<{ candidate: Candidate; identity: string }> {
    const { targets, launch, nvccFlags, includeFolders, programArguments, kernel = '' } = this.request;
    const candidate = await this.candidateOf(original);
    const { inputs, path } = candidate.built;
    const sources = inputs.filter(
      (input) => !input.endsWith('.ptx') && !input.endsWith('/launch.cu') && !targets.includes(path),
    );
    const text = sources.map((source) => readFileSync(source, 'latin1')).join('\n');
    const has = (pattern: string, within = text): boolean => new RegExp(`${pattern}\\b`, 'm').test(within);
    this.macros = Object.keys(original).filter((name) => has(`\\b${name}`));
    for (const name of Object.keys(original)) {
      if (!this.macros.includes(name) && !has(`\\b${name}`, launch ?? ''))
        throw new MemlaneError(
          `nothing uses the parameter ${name}`,
          'name a macro of the source files, or a name in --launch',
        );
      if (has(`^\\s*#\\s*define\\s+${name}`) && !has(`(ifndef|ifdef|defined)\\W+${name}`))
        throw new MemlaneError(
          `the source defines ${name} itself, so every variant would be the same`,
          `put its #define between #ifndef ${name} and #endif`,
        );
    }
    const files = [...sources, ...targets, ...programArguments, ...(launch?.match(/[^\s,(){}"']+\.npy\b/g) ?? [])];
    return {
      candidate,
      identity: digest(
        digestFiles(files),
        JSON.stringify([launch, kernel, nvccFlags, includeFolders, programArguments, original]),
      ),
    };
  }
}
