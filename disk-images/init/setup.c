/* Sets up the guest's file systems and devices, and loads modules. */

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

/*
 * Only guest memory limits a tmpfs, but one with no size would report no free
 * space. mm/pcc/core/budget.c explains huge=.
 */
#define TMPFS_OPTIONS "huge=within_size,size=100%,nr_inodes=0"

static void
make_temporary_folders(void)
{
    mkdir("/tmp", 01777);
    mkdir("/var", 0755);
    mkdir("/var/tmp", 01777);
    mkdir("/run", 01777);
}

void
set_up_root(void)
{
    umask(0);
    mount_with("tmpfs", "/", "tmpfs", MS_REMOUNT, TMPFS_OPTIONS);
    mount_with("tmpfs", "/dev/shm", "tmpfs", 0, TMPFS_OPTIONS);
    mount_at("mqueue", "/dev/mqueue");
    mount_at("devpts", "/dev/pts");
    make_temporary_folders();
    if (symlink("/run", "/var/run") || symlink("/proc/self/fd", "/dev/fd") ||
        symlink("fd/0", "/dev/stdin") || symlink("fd/1", "/dev/stdout") ||
        symlink("fd/2", "/dev/stderr"))
        fail("cannot create the standard links: %s", strerror(errno));
}

void
make_parents(const char *path)
{
    char parent[PATH_MAX];
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        snprintf(parent, sizeof(parent), "%.*s", (int)(end - path), path);
        mkdir(parent, 0777);
    }
}

/* Shows a file or a folder at another path too. */
void
bind_read_only(const char *source, const char *path)
{
    struct stat status;
    make_parents(path);
    if (!stat(source, &status) && !S_ISDIR(status.st_mode))
        close(open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
    mount_with(source, path, NULL, MS_BIND, NULL);
    mount_with(source, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL);
}

/* Shows a folder at another path, where changes to it stay in memory. */
void
overlay(const char *source, const char *path, const char *name)
{
    static bool mounted;
    char upper[64];
    char work[64];
    char options[PATH_MAX];
    if (!mounted)
        mount_with("tmpfs", CHANGES, "tmpfs", 0, TMPFS_OPTIONS);
    mounted = true;
    snprintf(upper, sizeof(upper), CHANGES "/%s", name);
    snprintf(work, sizeof(work), CHANGES "/%s.work", name);
    snprintf(options, sizeof(options), "lowerdir=%s,upperdir=%s,workdir=%s",
             source, upper, work);
    /* The overlay's root has the mode of this folder. */
    struct stat status;
    if (stat(source, &status))
        fail("cannot show %s: %s", path, strerror(errno));
    mkdir(upper, status.st_mode);
    mkdir(work, 0755);
    make_parents(path);
    mount_with("overlay", path, "overlay", 0, options);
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
    overlay("/image", "/merged", "image");

    static const char *const ours[] = {"/dev", "/proc", "/sys", "/host"};
    for (size_t i = 0; i < sizeof(ours) / sizeof(*ours); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "/merged%s", ours[i]);
        mount_with(ours[i], path, NULL, MS_BIND | MS_REC, NULL);
    }
    if (chroot("/merged") || chdir("/"))
        fail("cannot enter the disk image: %s", strerror(errno));
    make_temporary_folders();
}

void
load_module(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (syscall(SYS_finit_module, file, "", 0))
        fail("module: %s", strerror(errno));
    close(file);
}
