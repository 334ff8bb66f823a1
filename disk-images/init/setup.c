/* File systems, devices and modules. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <linux/random.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

static void
mount_with(const char *source, const char *path, const char *type,
           unsigned long flags, const char *options)
{
    mkdir(path, 0755);
    if (mount(source, path, type, flags, options))
        fail("cannot mount %s: %s", path, strerror(errno));
}

void
mount_at(const char *type, const char *path)
{
    mount_with(type, path, type, 0, NULL);
}

void
set_up_devices(void)
{
    /* A simulator has no entropy, and getrandom() would wait for some. */
    int random = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    struct
    {
        int bits, bytes;
        char zeros[32];
    } seed = {256, sizeof(seed.zeros), {0}};
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int network = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(random, RNDADDENTROPY, &seed) ||
        ioctl(network, SIOCSIFFLAGS, &loopback))
        fail("cannot set the devices up: %s", strerror(errno));
    close(random);
    close(network);
}

/* Makes an ext2, 3 or 4 file system the root. Changes to it stay in memory. */
void
enter_image(const char *file, unsigned long offset)
{
    struct loop_config config = {
        .fd = open(file, O_RDONLY | O_CLOEXEC),
        .info = {.lo_offset = offset, .lo_flags = LO_FLAGS_READ_ONLY},
    };
    int loop = open("/dev/loop0", O_RDONLY | O_CLOEXEC);
    if (ioctl(loop, LOOP_CONFIGURE, &config))
        fail("cannot attach the disk image: %s", strerror(errno));
    mount_with("/dev/loop0", "/image", "ext4", MS_RDONLY, "noload");
    mount_at("tmpfs", "/changes");
    mkdir("/changes/upper", 0755);
    mkdir("/changes/work", 0755);
    mount_with(
        "overlay", "/merged", "overlay", 0,
        "lowerdir=/image,upperdir=/changes/upper,workdir=/changes/work");

    static const char *const ours[] = {"/dev", "/proc", "/sys", "/host"};
    for (size_t i = 0; i < sizeof(ours) / sizeof(*ours); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "/merged%s", ours[i]);
        mount_with(ours[i], path, NULL, MS_BIND | MS_REC, NULL);
    }
    if (chroot("/merged") || chdir("/"))
        fail("cannot enter the disk image: %s", strerror(errno));
    mkdir("/tmp", 01777);
}

void
load_module(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (syscall(SYS_finit_module, file, "", 0))
        fail("module: %s", strerror(errno));
    close(file);
}
