// Loaded into fleet with LD_PRELOAD, so that the binary under test needs no hook of its own.
//
// It counts the calls of one kind, and strikes at the Nth: FAULT_AT=git|request|write, FAULT_N=N,
// FAULT_DO=what to do. It makes the file FAULT_MARK when it strikes. With N = 0 it never does, and
// the file gets the first letter of each call's kind.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MOST 256

static const char *at, *action, *mark;
static long nth;
static atomic_long calls;
static atomic_int servers[MOST], server_count;

__attribute__((constructor)) static void start(void) {
    at = getenv("FAULT_AT");
    action = getenv("FAULT_DO");
    mark = getenv("FAULT_MARK");
    nth = atol(getenv("FAULT_N"));
    unsetenv("LD_PRELOAD");
}

static int is(const char *text, const char *word) { return strcmp(text, word) == 0; }

static void note(const char *kind) {
    int file = open(mark, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    syscall(SYS_write, file, kind, 1);
    close(file);
}

// Counts a call. A disk that has filled up stays full.
static int strikes(const char *kind) {
    if (nth == 0) note(kind);
    if (nth == 0 || !is(at, kind)) return 0;
    long call = ++calls;
    if (call == nth) note(kind);
    if (call == nth && is(action, "kill")) kill(getpid(), SIGKILL);
    return call == nth || (is(action, "fill") && call > nth);
}

// At a git call, FAULT_DO is a script that runs in git's place, with git's command line in "$@".
int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    if (!is(file, "git")) return REAL(posix_spawnp)(pid, file, actions, attributes, argv, envp);
    char *script[MOST] = {"sh", "-c", (char *)action, "sh"};
    int is_server = 0;
    for (int i = 0; argv[i] && i < MOST - 5; i++) {
        script[4 + i] = argv[i];
        is_server |= is(argv[i], "--batch") || is(argv[i], "--stdin-paths");
    }
    char *const *line = strikes("git") ? script : argv;
    int error = REAL(posix_spawnp)(pid, line[0], actions, attributes, line, envp);
    if (!error && is_server) servers[server_count++ % MOST] = *pid;
    return error;
}

// Only a process that is still fleet's own child is killed: the id of one that ended may be reused.
static void kill_servers(void) {
    for (int i = 0; i < server_count && i < MOST; i++) {
        siginfo_t state;
        if (syscall(SYS_waitid, P_PID, servers[i], &state, WEXITED | WNOHANG | WNOWAIT, NULL) == 0)
            kill(servers[i], SIGKILL);
    }
}

static int disk_fails(void) {
    if (!strikes("write")) return 0;
    errno = ENOSPC;
    return 1;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    struct stat about;
    if (fd > STDERR_FILENO && fstat(fd, &about) == 0) {
        if (S_ISREG(about.st_mode) && disk_fails()) return -1;
        if (S_ISFIFO(about.st_mode) && strikes("request")) kill_servers();
    }
    return syscall(SYS_write, fd, bytes, count);
}

// SQLite writes a page to its log in two calls, of which the first is a header of 24 bytes.
ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    return count != 24 && disk_fails() ? -1 : REAL(pwrite64)(fd, bytes, count, offset);
}

int rename(const char *from, const char *to) {
    return disk_fails() ? -1 : REAL(rename)(from, to);
}
