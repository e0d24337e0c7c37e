import { join } from 'node:path';
import { execa } from 'execa';
import { HOME_FILE } from '../../src/drivers/driver.ts';
import { Api } from '../../src/drivers/firecracker/api.ts';
import { Jail } from '../../src/drivers/firecracker/jail.ts';
import { guestPaths } from '../../src/drivers/firecracker/paths.ts';

const NAME = 'plain-drive';

/** Moves a Firecracker guest's home to a plain file of the host, as in snapshot format 1. It can never wake again. */
export async function usePlainDrive(stack, user) {
  const jail = new Jail(guestPaths(stack.dataDir, (await stack.machine(user)).id));
  const [api, file] = [new Api(jail.paths.socket), join(jail.paths.dir, NAME)];
  await api.setState('Paused');
  await execa('cp', ['--sparse=always', jail.volumes.pathOf(HOME_FILE), file]);
  await jail.lend(file, NAME);
  await api.patch('/drives/home', { drive_id: 'home', path_on_host: `/${NAME}` });
  await api.setState('Resumed');
}
