import { existsSync } from 'node:fs';
import { chmod, link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Profile, Rates } from '../../config/profiles.ts';
import { CodedError, hasCode, messageOf } from '../../contract/errors.ts';
import type { GuestSpec } from '../../guest/guest.ts';
import { type BaseDrive, createHomeDrive } from '../../images/firecracker/drives.ts';
import type { Kernel } from '../../images/firecracker/kernel.ts';
import { GUEST_LINK } from '../../network/index.ts';
import type { VolumeOrigin } from '../../store/volumes/access.ts';
import { beginFill, together } from '../captures.ts';
import { type BootOptions, type Fill, HOME_FILE } from '../driver.ts';
import type { Api } from './api.ts';
import { BALLOON } from './balloon.ts';
import { commandLine } from './command-line.ts';
import { ifMissing, syncPath } from './files.ts';
import type { Jail } from './jail.ts';
import { driveLimits, interfaceLimits } from './limits.ts';
import { BASE_ID_FILE, type GuestPaths, MEMORY_FILE, STATE_FILE } from './paths.ts';

/** What differs between a boot and a restore. */
export interface Start {
  /** Files for the jail, besides the base drive. */
  shared: Record<string, string>;
  /** Brings the guest's own files, `HOME_FILE` among them. */
  fill: Fill;
  /** The size of the memory of a guest that boots. One that is restored maps the snapshot's. */
  freshMemoryBytes?: number;
  /** A smaller home grows to this size. */
  leastHomeBytes?: number;
  run(api: Api, found: { jail: Jail; base: BaseDrive; homeHasGrown: boolean }): Promise<void>;
}

/** Snapshots refer to the drives by these paths, so they are the same in every jail. */
export const BASE_DRIVE = 'base';
const DRIVES = [
  { drive_id: 'base', path_on_host: `/${BASE_DRIVE}`, is_read_only: true },
  // Only with Writeback does a guest's fsync reach the host's disk.
  { drive_id: 'home', path_on_host: `/${HOME_FILE}`, is_read_only: false, cache_type: 'Writeback' },
];

/** Firecracker reads a drive in small pieces, and each that the host has not read ahead is a trip through FUSE. */
const HOME_READAHEAD_KIB = 1024;

/** The jail must hold a `Kernel`'s files under their keys. */
export async function configureKernel(
  api: Api,
  { vcpus, memoryMiB }: Pick<Profile, 'vcpus' | 'memoryMiB'>,
  bootArgs: string,
): Promise<void> {
  await api.put('/machine-config', { vcpu_count: vcpus, mem_size_mib: memoryMiB, track_dirty_pages: true });
  await api.put('/boot-source', {
    kernel_image_path: '/vmlinux',
    initrd_path: '/initrd',
    boot_args: bootArgs,
  });
}

function fillHome(paths: GuestPaths, profile: Profile, { home, origin = {} }: BootOptions): Fill {
  if (home === 'empty') return (dir) => createHomeDrive(join(dir, HOME_FILE), profile.homeMiB);
  if (home !== 'surviving') return home;
  return async (dir, onVolumes) => {
    await link(paths.plainHome, join(dir, HOME_FILE)).catch(ifMissing);
    onVolumes?.(origin);
  };
}

export function booting(paths: GuestPaths, spec: GuestSpec, kernel: Kernel, options: BootOptions): Start {
  const { profile, imageId } = spec;
  const { name, guestAddress, gatewayAddress, prefix, guestMac } = GUEST_LINK;
  // The host never opens a filesystem that the guest has written, so the initrd resizes and resets it.
  const bootArgs = (homeHasGrown: boolean) =>
    commandLine(
      {
        address: `${guestAddress}/${prefix}`,
        gateway: gatewayAddress,
        ...(homeHasGrown
          ? { grow: `${profile.homeMiB}M` }
          : options.shrink && { shrink: `${profile.homeMiB}M` }),
        ...(options.reset && { reset: 'yes' }),
        ...(profile.sudo && { layer: imageId }),
      },
      options.env,
    );
  // So that an environment which cannot be used is refused before anything is started.
  bootArgs(false);
  return {
    shared: kernel,
    fill: fillHome(paths, profile, options),
    freshMemoryBytes: profile.memoryMiB * 2 ** 20,
    leastHomeBytes: typeof options.home === 'string' ? undefined : profile.homeMiB * 2 ** 20,
    async run(api, { homeHasGrown }) {
      await configureKernel(api, profile, bootArgs(homeHasGrown));
      await api.put('/balloon', BALLOON);
      for (const drive of DRIVES)
        await api.put(`/drives/${drive.drive_id}`, {
          ...drive,
          ...driveLimits(profile),
          is_root_device: false,
        });
      await api.put('/network-interfaces/eth0', {
        iface_id: 'eth0',
        host_dev_name: name,
        guest_mac: guestMac,
        ...interfaceLimits(profile),
      });
      await api.put('/actions', { action_type: 'InstanceStart' });
    },
  };
}

/** A snapshot brings the rates that it was taken with. */
async function renewRates(api: Api, rates: Rates): Promise<void> {
  for (const { drive_id } of DRIVES)
    await api.patch(`/drives/${drive_id}`, { drive_id, ...driveLimits(rates) });
  await api.patch('/network-interfaces/eth0', { iface_id: 'eth0', ...interfaceLimits(rates) });
}

const refuse = (why: string) => new CodedError('restore_failed', `The snapshot cannot be restored: ${why}`);

export function restoring(rates: Rates, fill: Fill): Start {
  return {
    shared: {},
    fill,
    async run(api, { jail, base }) {
      const file = (name: string) => join(jail.paths.incoming, name);
      const missing = [STATE_FILE, BASE_ID_FILE].find((name) => !existsSync(file(name)));
      if (missing) throw refuse(`it has no file named ${missing}`);
      // The guest would read the wrong blocks, and nothing would notice.
      if ((await readFile(file(BASE_ID_FILE), 'utf8')) !== base.id) {
        throw refuse('it was taken on another build of the base drive');
      }
      await jail.show(file(STATE_FILE), STATE_FILE);
      try {
        await api.put('/snapshot/load', {
          snapshot_path: `/${STATE_FILE}`,
          mem_backend: { backend_type: 'File', backend_path: `/${MEMORY_FILE}` },
          track_dirty_pages: true,
          resume_vm: true,
        });
      } catch (error) {
        // Firecracker ends after a failed load, at times before it has answered.
        throw hasCode(error, 'firecracker_refused', 'ECONNRESET') ? refuse(messageOf(error)) : error;
      }
      await renewRates(api, rates);
    },
  };
}

/** New machines map the template's own file, so the host keeps one copy of each page that they have not changed. */
function templateMemory({ volumes, templateFile }: VolumeOrigin, incoming: string): string | undefined {
  const isUnchanged = volumes?.find(({ name }) => name === MEMORY_FILE)?.id === '';
  return isUnchanged && !existsSync(join(incoming, MEMORY_FILE)) ? templateFile : undefined;
}

async function openVolumes({ paths, volumes }: Jail, start: Start, origin: VolumeOrigin) {
  const { freshMemoryBytes: size, leastHomeBytes: leastSize } = start;
  const from = paths.incoming;
  const isThere = (name: string) =>
    existsSync(join(from, name)) || origin.volumes?.some((volume) => volume.name === name);
  const missing = size ? undefined : [HOME_FILE, MEMORY_FILE].find((name) => !isThere(name));
  if (missing) throw refuse(`it has no file named ${missing}`);
  await volumes.start();
  const template = templateMemory(origin, from);
  // Its folder keeps others out, and a jail sees it read-only.
  if (template) await chmod(template, 0o444);
  const [{ hasGrown }] = await together(
    volumes.attach({ name: HOME_FILE, isDisk: true, leastSize, mount: true, from, origin }),
    volumes.attach({
      name: MEMORY_FILE,
      isDisk: false,
      ...(size ? { size, mount: false } : { mount: !template, from, origin }),
    }),
  );
  await volumes.setReadahead(HOME_FILE, HOME_READAHEAD_KIB);
  const shared: Record<string, string> = size
    ? {}
    : { [MEMORY_FILE]: template ?? volumes.pathOf(MEMORY_FILE) };
  return { shared, writable: { [HOME_FILE]: volumes.pathOf(HOME_FILE) }, hasGrown };
}

/** Runs `start` in the Firecracker that `launch` provides, and then records the guest as started. */
export async function carryOut(
  start: Start,
  jail: Jail,
  base: BaseDrive,
  launch: (files: ReturnType<typeof openVolumes>) => Promise<Api>,
): Promise<void> {
  const { paths } = jail;
  await mkdir(paths.incoming);
  const { origin, done } = beginFill(start.fill, paths.incoming);
  const opened = origin.then((found) => openVolumes(jail, start, found));
  const [, api] = await together(done, launch(opened));
  await start.run(api, { jail, base, homeHasGrown: (await opened).hasGrown });
  for (const path of [paths.incoming, paths.plainHome]) await rm(path, { recursive: true, force: true });
  await together(syncPath(paths.dir), syncPath(join(paths.dir, '..')));
  await writeFile(paths.started, base.id);
}
