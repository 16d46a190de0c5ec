/* The values come from this machine's headers, which agree between x86 and Arm. Those that differ,
 * and those that older headers lack, are written out. */
#include "view/trace/constants.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* It is there if the bits of its mask have its value. */
struct constant {
	uint32_t value, mask;
	const char *name;
	enum { EVERYWHERE, ONLY_X86, ONLY_ARM } where;
};

struct constant_set {
	const char *type;
	const struct constant *constants; /* ends with a row without a name */
};

#define WHOLE UINT32_MAX
/* clang-format off */
#define FLAG(name) { (uint32_t)(name), (uint32_t)(name), #name }
#define VALUE(name) { (uint32_t)(name), WHOLE, #name }
#define FIELD(name, mask) { name, mask, #name }
/* clang-format on */

static const struct constant access_names[] = { VALUE(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK),
	{ 0 } };
static const struct constant access_flags_names[] = { FLAG(AT_EACCESS), FLAG(AT_SYMLINK_NOFOLLOW),
	FLAG(AT_EMPTY_PATH), { 0 } };
static const struct constant arch_prctl_names[] = { { 0x1001, WHOLE, "ARCH_SET_GS" },
	{ 0x1002, WHOLE, "ARCH_SET_FS" }, { 0x1003, WHOLE, "ARCH_GET_FS" },
	{ 0x1004, WHOLE, "ARCH_GET_GS" }, { 0 } };
static const struct constant at_flags_names[] = { FLAG(AT_SYMLINK_NOFOLLOW),
	FLAG(AT_SYMLINK_FOLLOW), FLAG(AT_NO_AUTOMOUNT), FLAG(AT_EMPTY_PATH),
	FLAG(AT_STATX_FORCE_SYNC), FLAG(AT_STATX_DONT_SYNC), { 0 } };
static const struct constant clock_names[] = { VALUE(CLOCK_REALTIME), VALUE(CLOCK_MONOTONIC),
	VALUE(CLOCK_PROCESS_CPUTIME_ID), VALUE(CLOCK_THREAD_CPUTIME_ID), VALUE(CLOCK_MONOTONIC_RAW),
	VALUE(CLOCK_REALTIME_COARSE), VALUE(CLOCK_MONOTONIC_COARSE), VALUE(CLOCK_BOOTTIME),
	VALUE(CLOCK_REALTIME_ALARM), VALUE(CLOCK_BOOTTIME_ALARM), VALUE(CLOCK_TAI), { 0 } };
static const struct constant close_range_names[] = { FLAG(CLOSE_RANGE_UNSHARE),
	FLAG(CLOSE_RANGE_CLOEXEC), { 0 } };
static const struct constant epoll_ctl_names[] = { VALUE(EPOLL_CTL_ADD), VALUE(EPOLL_CTL_DEL),
	VALUE(EPOLL_CTL_MOD), { 0 } };
static const struct constant eventfd_names[] = { FLAG(EFD_SEMAPHORE), FLAG(EFD_CLOEXEC),
	FLAG(EFD_NONBLOCK), { 0 } };
static const struct constant fadvise_names[] = { VALUE(POSIX_FADV_NORMAL), VALUE(POSIX_FADV_RANDOM),
	VALUE(POSIX_FADV_SEQUENTIAL), VALUE(POSIX_FADV_WILLNEED), VALUE(POSIX_FADV_DONTNEED),
	VALUE(POSIX_FADV_NOREUSE), { 0 } };
static const struct constant fallocate_names[] = { FLAG(FALLOC_FL_KEEP_SIZE),
	FLAG(FALLOC_FL_PUNCH_HOLE), FLAG(FALLOC_FL_COLLAPSE_RANGE), FLAG(FALLOC_FL_ZERO_RANGE),
	FLAG(FALLOC_FL_INSERT_RANGE), FLAG(FALLOC_FL_UNSHARE_RANGE), { 0 } };
static const struct constant family_names[] = { VALUE(AF_UNSPEC), VALUE(AF_UNIX), VALUE(AF_INET),
	VALUE(AF_INET6), VALUE(AF_NETLINK), VALUE(AF_PACKET), VALUE(AF_CAN), VALUE(AF_TIPC),
	VALUE(AF_BLUETOOTH), VALUE(AF_ALG), VALUE(AF_VSOCK), VALUE(AF_XDP), { 0 } };
static const struct constant fcntl_names[] = { VALUE(F_DUPFD), VALUE(F_GETFD), VALUE(F_SETFD),
	VALUE(F_GETFL), VALUE(F_SETFL), VALUE(F_GETLK), VALUE(F_SETLK), VALUE(F_SETLKW),
	VALUE(F_SETOWN), VALUE(F_GETOWN), VALUE(F_SETSIG), VALUE(F_GETSIG), VALUE(F_SETOWN_EX),
	VALUE(F_GETOWN_EX), VALUE(F_OFD_GETLK), VALUE(F_OFD_SETLK), VALUE(F_OFD_SETLKW),
	VALUE(F_SETLEASE), VALUE(F_GETLEASE), VALUE(F_NOTIFY), VALUE(F_DUPFD_CLOEXEC),
	VALUE(F_SETPIPE_SZ), VALUE(F_GETPIPE_SZ), VALUE(F_ADD_SEALS), VALUE(F_GET_SEALS),
	{ 12, WHOLE, "F_GETLK64" }, { 13, WHOLE, "F_SETLK64" }, { 14, WHOLE, "F_SETLKW64" },
	{ 0 } };
static const struct constant fcntl_flags_names[] = { FLAG(FD_CLOEXEC), { 0 } };
static const struct constant fd_flags_names[] = { FLAG(O_CLOEXEC), FLAG(O_NONBLOCK), { 0 } };
static const struct constant flock_names[] = { FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_UN),
	FLAG(LOCK_NB), { 0 } };
static const struct constant futex_names[] = { FIELD(FUTEX_WAIT, 0x7f), FIELD(FUTEX_WAKE, 0x7f),
	FIELD(FUTEX_REQUEUE, 0x7f), FIELD(FUTEX_CMP_REQUEUE, 0x7f), FIELD(FUTEX_WAKE_OP, 0x7f),
	FIELD(FUTEX_LOCK_PI, 0x7f), FIELD(FUTEX_UNLOCK_PI, 0x7f), FIELD(FUTEX_TRYLOCK_PI, 0x7f),
	FIELD(FUTEX_WAIT_BITSET, 0x7f), FIELD(FUTEX_WAKE_BITSET, 0x7f),
	FIELD(FUTEX_WAIT_REQUEUE_PI, 0x7f), FIELD(FUTEX_CMP_REQUEUE_PI, 0x7f),
	{ 13, 0x7f, "FUTEX_LOCK_PI2" }, FLAG(FUTEX_PRIVATE_FLAG), FLAG(FUTEX_CLOCK_REALTIME),
	{ 0 } };
static const struct constant futex_bits_names[] = { VALUE(FUTEX_BITSET_MATCH_ANY), { 0 } };
static const struct constant getrandom_names[] = { FLAG(GRND_NONBLOCK), FLAG(GRND_RANDOM),
	{ 4, 4, "GRND_INSECURE" }, { 0 } };
static const struct constant inotify_names[] = { FLAG(IN_ACCESS), FLAG(IN_MODIFY), FLAG(IN_ATTRIB),
	FLAG(IN_CLOSE_WRITE), FLAG(IN_CLOSE_NOWRITE), FLAG(IN_OPEN), FLAG(IN_MOVED_FROM),
	FLAG(IN_MOVED_TO), FLAG(IN_CREATE), FLAG(IN_DELETE), FLAG(IN_DELETE_SELF),
	FLAG(IN_MOVE_SELF), FLAG(IN_ONLYDIR), FLAG(IN_DONT_FOLLOW), FLAG(IN_EXCL_UNLINK),
	FLAG(IN_MASK_ADD), FLAG(IN_ONESHOT), { 0 } };
static const struct constant ioctl_names[] = { VALUE(TCGETS), VALUE(TCSETS), VALUE(TCSETSW),
	VALUE(TCSETSF), VALUE(TCFLSH), VALUE(TIOCSCTTY), VALUE(TIOCNOTTY), VALUE(TIOCGPGRP),
	VALUE(TIOCSPGRP), VALUE(TIOCOUTQ), VALUE(TIOCGWINSZ), VALUE(TIOCSWINSZ), VALUE(TIOCGPTN),
	VALUE(TIOCSPTLCK), VALUE(FIONREAD), VALUE(FIONBIO), VALUE(FIOCLEX), VALUE(FIONCLEX),
	VALUE(FIOASYNC), VALUE(SIOCGIFCONF), VALUE(SIOCGIFFLAGS), VALUE(SIOCGIFADDR),
	VALUE(SIOCGIFNAME), VALUE(SIOCGIFINDEX), VALUE(SIOCGIFHWADDR), VALUE(SIOCGIFMTU),
	{ 0x802c542a, WHOLE, "TCGETS2" }, { 0x40049409, WHOLE, "FICLONE" }, { 0 } };
static const struct constant ip_protocol_names[] = { VALUE(IPPROTO_IP), VALUE(IPPROTO_ICMP),
	VALUE(IPPROTO_TCP), VALUE(IPPROTO_UDP), VALUE(IPPROTO_IPV6), VALUE(IPPROTO_ICMPV6),
	VALUE(IPPROTO_SCTP), VALUE(IPPROTO_RAW), { 262, WHOLE, "IPPROTO_MPTCP" }, { 0 } };
static const struct constant itimer_names[] = { VALUE(ITIMER_REAL), VALUE(ITIMER_VIRTUAL),
	VALUE(ITIMER_PROF), { 0 } };
static const struct constant madvise_names[] = { VALUE(MADV_NORMAL), VALUE(MADV_RANDOM),
	VALUE(MADV_SEQUENTIAL), VALUE(MADV_WILLNEED), VALUE(MADV_DONTNEED), VALUE(MADV_FREE),
	VALUE(MADV_REMOVE), VALUE(MADV_DONTFORK), VALUE(MADV_DOFORK), VALUE(MADV_MERGEABLE),
	VALUE(MADV_UNMERGEABLE), VALUE(MADV_HUGEPAGE), VALUE(MADV_NOHUGEPAGE), VALUE(MADV_DONTDUMP),
	VALUE(MADV_DODUMP), VALUE(MADV_WIPEONFORK), VALUE(MADV_KEEPONFORK),
	{ 20, WHOLE, "MADV_COLD" }, { 21, WHOLE, "MADV_PAGEOUT" },
	{ 22, WHOLE, "MADV_POPULATE_READ" }, { 23, WHOLE, "MADV_POPULATE_WRITE" },
	{ 25, WHOLE, "MADV_COLLAPSE" }, { 0 } };
static const struct constant memfd_names[] = { FLAG(MFD_CLOEXEC), FLAG(MFD_ALLOW_SEALING),
	FLAG(MFD_HUGETLB), { 0 } };
static const struct constant message_names[] = { FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_DONTROUTE),
	FLAG(MSG_CTRUNC), FLAG(MSG_TRUNC), FLAG(MSG_DONTWAIT), FLAG(MSG_EOR), FLAG(MSG_WAITALL),
	FLAG(MSG_CONFIRM), FLAG(MSG_ERRQUEUE), FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE),
	FLAG(MSG_WAITFORONE), FLAG(MSG_ZEROCOPY), FLAG(MSG_FASTOPEN), FLAG(MSG_CMSG_CLOEXEC),
	{ 0 } };
static const struct constant mlockall_names[] = { FLAG(MCL_CURRENT), FLAG(MCL_FUTURE),
	FLAG(MCL_ONFAULT), { 0 } };
static const struct constant mmap_names[] = { FIELD(MAP_SHARED, MAP_TYPE),
	FIELD(MAP_PRIVATE, MAP_TYPE), FIELD(MAP_SHARED_VALIDATE, MAP_TYPE), FLAG(MAP_FIXED),
	FLAG(MAP_ANONYMOUS), FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE), FLAG(MAP_EXECUTABLE),
	FLAG(MAP_LOCKED), FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE), FLAG(MAP_NONBLOCK),
	FLAG(MAP_STACK), FLAG(MAP_HUGETLB), FLAG(MAP_SYNC), FLAG(MAP_FIXED_NOREPLACE),
	{ 0x40, 0x40, "MAP_32BIT", ONLY_X86 }, { 0 } };
static const struct constant mount_names[] = { FLAG(MS_RDONLY), FLAG(MS_NOSUID), FLAG(MS_NODEV),
	FLAG(MS_NOEXEC), FLAG(MS_SYNCHRONOUS), FLAG(MS_REMOUNT), FLAG(MS_NOATIME),
	FLAG(MS_NODIRATIME), FLAG(MS_BIND), FLAG(MS_MOVE), FLAG(MS_REC), FLAG(MS_SILENT),
	FLAG(MS_UNBINDABLE), FLAG(MS_PRIVATE), FLAG(MS_SLAVE), FLAG(MS_SHARED), FLAG(MS_RELATIME),
	FLAG(MS_STRICTATIME), FLAG(MS_LAZYTIME), { 0 } };
static const struct constant mremap_names[] = { FLAG(MREMAP_MAYMOVE), FLAG(MREMAP_FIXED),
	{ 4, 4, "MREMAP_DONTUNMAP" }, { 0 } };
static const struct constant msync_names[] = { FLAG(MS_ASYNC), FLAG(MS_INVALIDATE), FLAG(MS_SYNC),
	{ 0 } };
static const struct constant netlink_protocol_names[] = { VALUE(NETLINK_ROUTE),
	VALUE(NETLINK_SOCK_DIAG), VALUE(NETLINK_XFRM), VALUE(NETLINK_AUDIT),
	VALUE(NETLINK_CONNECTOR), VALUE(NETLINK_NETFILTER), VALUE(NETLINK_KOBJECT_UEVENT),
	VALUE(NETLINK_GENERIC), { 0 } };
static const struct constant open_names[] = { FIELD(O_RDONLY, O_ACCMODE),
	FIELD(O_WRONLY, O_ACCMODE), FIELD(O_RDWR, O_ACCMODE), FLAG(O_CREAT), FLAG(O_EXCL),
	FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), FLAG(O_NONBLOCK), FLAG(O_SYNC),
	FLAG(O_DSYNC), FLAG(O_ASYNC), { 020200000, 020200000, "O_TMPFILE", ONLY_X86 },
	{ 040000, 040000, "O_DIRECT", ONLY_X86 }, { 0100000, 0100000, "O_LARGEFILE", ONLY_X86 },
	{ 0200000, 0200000, "O_DIRECTORY", ONLY_X86 }, { 0400000, 0400000, "O_NOFOLLOW", ONLY_X86 },
	{ 020040000, 020040000, "O_TMPFILE", ONLY_ARM }, { 0200000, 0200000, "O_DIRECT", ONLY_ARM },
	{ 0400000, 0400000, "O_LARGEFILE", ONLY_ARM }, { 040000, 040000, "O_DIRECTORY", ONLY_ARM },
	{ 0100000, 0100000, "O_NOFOLLOW", ONLY_ARM }, FLAG(O_NOATIME), FLAG(O_CLOEXEC),
	FLAG(O_PATH), { 0 } };
static const struct constant policy_names[] = { FIELD(SCHED_OTHER, 0xff), FIELD(SCHED_FIFO, 0xff),
	FIELD(SCHED_RR, 0xff), FIELD(SCHED_BATCH, 0xff), FIELD(SCHED_IDLE, 0xff),
	FIELD(SCHED_DEADLINE, 0xff), FLAG(SCHED_RESET_ON_FORK), { 0 } };
static const struct constant prctl_names[] = { VALUE(PR_SET_PDEATHSIG), VALUE(PR_GET_PDEATHSIG),
	VALUE(PR_GET_DUMPABLE), VALUE(PR_SET_DUMPABLE), VALUE(PR_GET_KEEPCAPS),
	VALUE(PR_SET_KEEPCAPS), VALUE(PR_SET_NAME), VALUE(PR_GET_NAME), VALUE(PR_GET_SECCOMP),
	VALUE(PR_SET_SECCOMP), VALUE(PR_CAPBSET_READ), VALUE(PR_CAPBSET_DROP),
	VALUE(PR_GET_SECUREBITS), VALUE(PR_SET_SECUREBITS), VALUE(PR_SET_TIMERSLACK),
	VALUE(PR_GET_TIMERSLACK), VALUE(PR_SET_MM), VALUE(PR_SET_PTRACER),
	VALUE(PR_SET_CHILD_SUBREAPER), VALUE(PR_GET_CHILD_SUBREAPER), VALUE(PR_SET_NO_NEW_PRIVS),
	VALUE(PR_GET_NO_NEW_PRIVS), VALUE(PR_SET_THP_DISABLE), VALUE(PR_GET_THP_DISABLE),
	VALUE(PR_CAP_AMBIENT), { 0x53564d41, WHOLE, "PR_SET_VMA" }, { 0 } };
static const struct constant priority_names[] = { VALUE(PRIO_PROCESS), VALUE(PRIO_PGRP),
	VALUE(PRIO_USER), { 0 } };
static const struct constant prot_names[] = { VALUE(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE),
	FLAG(PROT_EXEC), FLAG(PROT_GROWSDOWN), FLAG(PROT_GROWSUP),
	{ 0x10, 0x10, "PROT_BTI", ONLY_ARM }, { 0x20, 0x20, "PROT_MTE", ONLY_ARM }, { 0 } };
static const struct constant rename_names[] = { FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE),
	FLAG(RENAME_WHITEOUT), { 0 } };
static const struct constant rlimit_names[] = { VALUE(RLIMIT_CPU), VALUE(RLIMIT_FSIZE),
	VALUE(RLIMIT_DATA), VALUE(RLIMIT_STACK), VALUE(RLIMIT_CORE), VALUE(RLIMIT_RSS),
	VALUE(RLIMIT_NPROC), VALUE(RLIMIT_NOFILE), VALUE(RLIMIT_MEMLOCK), VALUE(RLIMIT_AS),
	VALUE(RLIMIT_LOCKS), VALUE(RLIMIT_SIGPENDING), VALUE(RLIMIT_MSGQUEUE), VALUE(RLIMIT_NICE),
	VALUE(RLIMIT_RTPRIO), VALUE(RLIMIT_RTTIME), { 0 } };
static const struct constant rusage_names[] = { VALUE(RUSAGE_SELF), VALUE(RUSAGE_CHILDREN),
	VALUE(RUSAGE_THREAD), { 0 } };
static const struct constant rwf_names[] = { FLAG(RWF_HIPRI), FLAG(RWF_DSYNC), FLAG(RWF_SYNC),
	FLAG(RWF_NOWAIT), FLAG(RWF_APPEND), { 0 } };
static const struct constant seek_names[] = { VALUE(SEEK_SET), VALUE(SEEK_CUR), VALUE(SEEK_END),
	VALUE(SEEK_DATA), VALUE(SEEK_HOLE), { 0 } };
static const struct constant shutdown_names[] = { VALUE(SHUT_RD), VALUE(SHUT_WR), VALUE(SHUT_RDWR),
	{ 0 } };
static const struct constant sigmask_names[] = { VALUE(SIG_BLOCK), VALUE(SIG_UNBLOCK),
	VALUE(SIG_SETMASK), { 0 } };
static const struct constant socket_flags_names[] = { FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK),
	{ 0 } };
static const struct constant socket_level_names[] = { VALUE(SOL_IP), VALUE(SOL_SOCKET),
	VALUE(SOL_TCP), VALUE(SOL_UDP), VALUE(SOL_IPV6), VALUE(SOL_PACKET), VALUE(SOL_NETLINK),
	{ 0 } };
static const struct constant socket_type_names[] = { FIELD(SOCK_STREAM, 0xf),
	FIELD(SOCK_DGRAM, 0xf), FIELD(SOCK_RAW, 0xf), FIELD(SOCK_RDM, 0xf),
	FIELD(SOCK_SEQPACKET, 0xf), FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK), { 0 } };
static const struct constant socketcall_names[] = { { 1, WHOLE, "SYS_SOCKET" },
	{ 2, WHOLE, "SYS_BIND" }, { 3, WHOLE, "SYS_CONNECT" }, { 4, WHOLE, "SYS_LISTEN" },
	{ 5, WHOLE, "SYS_ACCEPT" }, { 6, WHOLE, "SYS_GETSOCKNAME" },
	{ 7, WHOLE, "SYS_GETPEERNAME" }, { 8, WHOLE, "SYS_SOCKETPAIR" }, { 9, WHOLE, "SYS_SEND" },
	{ 10, WHOLE, "SYS_RECV" }, { 11, WHOLE, "SYS_SENDTO" }, { 12, WHOLE, "SYS_RECVFROM" },
	{ 13, WHOLE, "SYS_SHUTDOWN" }, { 14, WHOLE, "SYS_SETSOCKOPT" },
	{ 15, WHOLE, "SYS_GETSOCKOPT" }, { 16, WHOLE, "SYS_SENDMSG" }, { 17, WHOLE, "SYS_RECVMSG" },
	{ 18, WHOLE, "SYS_ACCEPT4" }, { 19, WHOLE, "SYS_RECVMMSG" }, { 20, WHOLE, "SYS_SENDMMSG" },
	{ 0 } };
static const struct constant sol_socket_names[] = { VALUE(SO_REUSEADDR), VALUE(SO_TYPE),
	VALUE(SO_ERROR), VALUE(SO_BROADCAST), VALUE(SO_SNDBUF), VALUE(SO_RCVBUF),
	VALUE(SO_KEEPALIVE), VALUE(SO_PRIORITY), VALUE(SO_LINGER), VALUE(SO_REUSEPORT),
	VALUE(SO_PASSCRED), VALUE(SO_PEERCRED), VALUE(SO_RCVLOWAT), VALUE(SO_RCVTIMEO),
	VALUE(SO_SNDTIMEO), VALUE(SO_BINDTODEVICE), VALUE(SO_TIMESTAMP), VALUE(SO_ACCEPTCONN),
	VALUE(SO_SNDBUFFORCE), VALUE(SO_RCVBUFFORCE), VALUE(SO_MARK), VALUE(SO_PROTOCOL),
	VALUE(SO_DOMAIN), VALUE(SO_ZEROCOPY), { 0 } };
static const struct constant sol_tcp_names[] = { VALUE(TCP_NODELAY), VALUE(TCP_MAXSEG),
	VALUE(TCP_CORK), VALUE(TCP_KEEPIDLE), VALUE(TCP_KEEPINTVL), VALUE(TCP_KEEPCNT),
	VALUE(TCP_DEFER_ACCEPT), VALUE(TCP_INFO), VALUE(TCP_QUICKACK), VALUE(TCP_CONGESTION),
	VALUE(TCP_USER_TIMEOUT), VALUE(TCP_FASTOPEN), VALUE(TCP_NOTSENT_LOWAT), { 0 } };
static const struct constant splice_names[] = { FLAG(SPLICE_F_MOVE), FLAG(SPLICE_F_NONBLOCK),
	FLAG(SPLICE_F_MORE), FLAG(SPLICE_F_GIFT), { 0 } };
static const struct constant statx_names[] = { FLAG(STATX_BASIC_STATS), FLAG(STATX_TYPE),
	FLAG(STATX_MODE), FLAG(STATX_NLINK), FLAG(STATX_UID), FLAG(STATX_GID), FLAG(STATX_ATIME),
	FLAG(STATX_MTIME), FLAG(STATX_CTIME), FLAG(STATX_INO), FLAG(STATX_SIZE), FLAG(STATX_BLOCKS),
	FLAG(STATX_BTIME), { 0 } };
static const struct constant sync_range_names[] = { FLAG(SYNC_FILE_RANGE_WAIT_BEFORE),
	FLAG(SYNC_FILE_RANGE_WRITE), FLAG(SYNC_FILE_RANGE_WAIT_AFTER), { 0 } };
static const struct constant timer_names[] = { FLAG(TIMER_ABSTIME), { 0 } };
static const struct constant timerfd_names[] = { FLAG(TFD_TIMER_ABSTIME),
	FLAG(TFD_TIMER_CANCEL_ON_SET), { 0 } };
static const struct constant unlink_flags_names[] = { FLAG(AT_REMOVEDIR), { 0 } };
static const struct constant unshare_names[] = { FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES),
	FLAG(CLONE_SIGHAND), FLAG(CLONE_PIDFD), FLAG(CLONE_PTRACE), FLAG(CLONE_VFORK),
	FLAG(CLONE_PARENT), FLAG(CLONE_THREAD), FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM),
	FLAG(CLONE_SETTLS), FLAG(CLONE_PARENT_SETTID), FLAG(CLONE_CHILD_CLEARTID),
	FLAG(CLONE_UNTRACED), FLAG(CLONE_CHILD_SETTID), FLAG(CLONE_NEWCGROUP), FLAG(CLONE_NEWUTS),
	FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER), FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET),
	FLAG(CLONE_IO), { 0x80, 0x80, "CLONE_NEWTIME" }, { 0 } };
static const struct constant wait_names[] = { FLAG(WNOHANG), FLAG(WUNTRACED), FLAG(WCONTINUED),
	FLAG(__WNOTHREAD), FLAG(__WALL), FLAG(__WCLONE), { 0 } };
static const struct constant waitid_names[] = { VALUE(P_ALL), VALUE(P_PID), VALUE(P_PGID),
	{ 3, WHOLE, "P_PIDFD" }, { 0 } };
static const struct constant waitid_options_names[] = { FLAG(WNOHANG), FLAG(WSTOPPED),
	FLAG(WEXITED), FLAG(WCONTINUED), FLAG(WNOWAIT), FLAG(__WNOTHREAD), FLAG(__WALL),
	FLAG(__WCLONE), { 0 } };

/* clang-format off */
#define SET(type) { #type, type##_names }
static const struct constant_set sets[] = {
	SET(access), SET(access_flags), SET(arch_prctl), SET(at_flags), SET(clock),
	SET(close_range), SET(epoll_ctl), SET(eventfd), SET(fadvise), SET(fallocate),
	SET(family), SET(fcntl), SET(fcntl_flags), SET(fd_flags), SET(flock), SET(futex),
	SET(futex_bits), SET(getrandom), SET(inotify), SET(ioctl), SET(ip_protocol), SET(itimer),
	SET(madvise), SET(memfd), SET(message), SET(mlockall), SET(mmap), SET(mount),
	SET(mremap), SET(msync), SET(netlink_protocol), SET(open), SET(policy), SET(prctl),
	SET(priority), SET(prot), SET(rename), SET(rlimit), SET(rusage), SET(rwf), SET(seek),
	SET(shutdown), SET(sigmask), SET(socket_flags), SET(socket_level), SET(socket_type),
	SET(socketcall), SET(sol_socket), SET(sol_tcp), SET(splice), SET(statx), SET(sync_range),
	SET(timer), SET(timerfd), SET(unlink_flags), SET(unshare), SET(wait), SET(waitid),
	SET(waitid_options),
};
/* clang-format on */

const struct constant_set *constant_set_find(const char *type)
{
	for (size_t at = 0; at < PC_COUNT(sets); at++)
		if (strcmp(sets[at].type, type) == 0)
			return &sets[at];
	return NULL;
}

void constant_set_put(struct buf *out, const struct constant_set *set, uint64_t value, bool is_arm)
{
	uint32_t named = 0;
	for (const struct constant *constant = set->constants; constant->name; constant++) {
		if ((value & constant->mask) != constant->value || named & constant->mask ||
			constant->where == (is_arm ? ONLY_X86 : ONLY_ARM))
			continue;
		if (named)
			buf_putc(out, '|');
		buf_puts(out, constant->name);
		named |= constant->mask;
	}
	const int32_t rest = (int32_t)((uint32_t)value & ~named);
	if (named && !rest)
		return;
	const int32_t small = 1024;
	if (!named && (!rest || (set->constants->mask == WHOLE && rest < small && rest > -small)))
		buf_printf(out, "%d", rest);
	else
		buf_printf(out, "%s%#x", named ? "|" : "", (unsigned)rest);
}

void constant_put_signal(struct buf *out, int signal)
{
	static const struct constant signals[] = { VALUE(SIGHUP), VALUE(SIGINT), VALUE(SIGQUIT),
		VALUE(SIGILL), VALUE(SIGTRAP), VALUE(SIGABRT), VALUE(SIGBUS), VALUE(SIGFPE),
		VALUE(SIGKILL), VALUE(SIGUSR1), VALUE(SIGSEGV), VALUE(SIGUSR2), VALUE(SIGPIPE),
		VALUE(SIGALRM), VALUE(SIGTERM), VALUE(SIGSTKFLT), VALUE(SIGCHLD), VALUE(SIGCONT),
		VALUE(SIGSTOP), VALUE(SIGTSTP), VALUE(SIGTTIN), VALUE(SIGTTOU), VALUE(SIGURG),
		VALUE(SIGXCPU), VALUE(SIGXFSZ), VALUE(SIGVTALRM), VALUE(SIGPROF), VALUE(SIGWINCH),
		VALUE(SIGIO), VALUE(SIGPWR), VALUE(SIGSYS), { 0 } };
	/* The C library keeps the kernel's first real-time signals, so its SIGRTMIN is higher. */
	const int first_real_time = 32, last_real_time = 64;
	if (signal >= first_real_time && signal <= last_real_time)
		buf_printf(out, "SIGRT_%d", signal - first_real_time);
	else
		constant_set_put(out, &(struct constant_set){ .constants = signals },
			(uint32_t)signal, false);
}
