// Builds dist/. For `npm install -g` of a git URL, npm runs this before it has installed the build tools.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const run = (command) => execSync(command, { stdio: ['ignore', 'inherit', 'inherit'] });

if (!existsSync('node_modules/typescript')) run('npm ci --global=false --include=dev --ignore-scripts --prefix .');
run('npm run build --global=false');
