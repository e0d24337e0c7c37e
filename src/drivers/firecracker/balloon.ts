import { z } from 'zod';
import { timeScale } from '../../config/time-scale.ts';
import { hasCode } from '../../contract/errors.ts';
import { until } from '../../lib/abort.ts';
import type { RunInGuest } from '../driver.ts';
import type { Api } from './api.ts';

/** The guest reports large stretches of free pages by itself. Statistics must be on for the balloon's size to show. */
export const BALLOON = {
  amount_mib: 0,
  deflate_on_oom: true,
  free_page_reporting: true,
  stats_polling_interval_s: 3600,
};
/** What the guest keeps free meanwhile, beyond what its kernel needs to stay calm. It is stored with what it held. */
const SPARE_MIB = 1;
const PATIENCE_MS = 10_000 * timeScale;
const statistics = z.object({ actual_mib: z.number() });

/** Prints the MiB that are free above the kernel's watermarks. */
export const PRINT_FREE = `awk '$1 == "pages" && $2 == "free" { free = $3 } $1 == "high" { high = $2 }
  $1 == "protection:" { gsub(/[(),]/, ""); if (free > high + $NF) spare += free - high - $NF }
  END { print int(spare / 256) }' /proc/zoneinfo`;

/** A guest from a snapshot of an earlier release has no balloon. */
async function resize(api: Api, mebibytes: number): Promise<boolean> {
  try {
    await api.patch('/balloon', { amount_mib: mebibytes });
    return true;
  } catch (error) {
    if (!hasCode(error, 'firecracker_refused')) throw error;
    return false;
  }
}

export const deflate = (api: Api) => resize(api, 0);

/** Has the guest give back its free pages now, the scattered ones too. It can use them again at once. */
export async function squeeze(api: Api, printed: Awaited<ReturnType<RunInGuest>>): Promise<void> {
  const wanted = Math.floor(Number(printed)) - SPARE_MIB;
  if (!(wanted > 0) || !(await resize(api, wanted))) return;
  const size = async () => statistics.parse(await api.get('/balloon/statistics')).actual_mib;
  try {
    await until(async () => (await size()) >= wanted, { ms: PATIENCE_MS, everyMs: 10 * timeScale });
  } finally {
    await deflate(api);
  }
  await until(async () => (await size()) === 0, { ms: PATIENCE_MS, everyMs: 10 * timeScale });
}
