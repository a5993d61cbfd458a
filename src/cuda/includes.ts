import { dirname, resolve } from 'node:path';
import { isFile } from '../system/files.js';

/** The user's headers that a file names, under any condition. `text` has each of its bytes as one character. */
export const headersIn = (path: string, text: string, includeFolders: string[]): string[] =>
  [...text.matchAll(/^\s*#\s*include\s*["<]([^">\0\n]+)/gm)].flatMap(([, spelled]) => {
    const name = Buffer.from(spelled!, 'latin1').toString();
    return [dirname(path), ...includeFolders].map((folder) => resolve(folder, name)).find(isFile) ?? [];
  });
