/** main.ts and all that it imports, as one script. scripts/build.js writes it. */
export declare const source: string;
