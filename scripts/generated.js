import { readFileSync, writeFileSync } from 'node:fs';

/** Writes a generated file, or with --check fails if the committed one differs. */
export function writeGenerated(path, text) {
  if (!process.argv.includes('--check')) writeFileSync(path, text);
  else if (text !== readFileSync(path, 'utf8')) {
    console.error(`${path} is out of date: run \`npm run generate\``);
    process.exitCode = 1;
  }
}

export const wrapped = (text) => text.replace(/(.{1,120})(?: |$)/g, '$1\n').trimEnd();
