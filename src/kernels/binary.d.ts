/** The compiled kernels. `npm run build` writes this module from the sources in `assembly/`. */
export const BASE64: string;
