#include "spans/descriptor_calls.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "sys/syscall_signatures.h"

/* The constants that are used here are the same on x86 and Arm. */

enum role {
	ROLE_NONE,
	ROLE_MAKE,
	ROLE_SOCKET,
	ROLE_ACCEPT,
	ROLE_EVENTFD,
	ROLE_TIMERFD,
	ROLE_EPOLL,
	ROLE_ADDRESS,
	ROLE_DUP,
	ROLE_DUP2,
	ROLE_DUP3,
	ROLE_FCNTL,
	ROLE_IOCTL,
	ROLE_CLOSE,
	ROLE_CLOSE_RANGE,
	ROLE_URING,
	ROLE_EXEC,
	ROLE_FORK,
	ROLE_CLONE,
	ROLE_UNSHARE,
	ROLE_EXIT,
};

static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{ "socket", ROLE_SOCKET },
	{ "accept", ROLE_ACCEPT },
	{ "accept4", ROLE_ACCEPT },
	{ "eventfd", ROLE_EVENTFD },
	{ "eventfd2", ROLE_EVENTFD },
	{ "timerfd_create", ROLE_TIMERFD },
	{ "epoll_create", ROLE_EPOLL },
	{ "epoll_create1", ROLE_EPOLL },
	{ "bind", ROLE_ADDRESS },
	{ "connect", ROLE_ADDRESS },
	{ "listen", ROLE_ADDRESS },
	{ "dup", ROLE_DUP },
	{ "dup2", ROLE_DUP2 },
	{ "dup3", ROLE_DUP3 },
	{ "fcntl", ROLE_FCNTL },
	{ "fcntl64", ROLE_FCNTL },
	{ "ioctl", ROLE_IOCTL },
	{ "close", ROLE_CLOSE },
	{ "close_range", ROLE_CLOSE_RANGE },
	{ "io_uring_enter", ROLE_URING },
	{ "execve", ROLE_EXEC },
	{ "execveat", ROLE_EXEC },
	{ "fork", ROLE_FORK },
	{ "vfork", ROLE_FORK },
	{ "clone3", ROLE_FORK },
	{ "clone", ROLE_CLONE },
	{ "unshare", ROLE_UNSHARE },
	{ "exit", ROLE_EXIT },
};

static struct descriptor_call describe(const struct syscall_table *table, uint32_t number)
{
	struct descriptor_call call = { 0 };
	struct syscall_signature signature;
	if (!syscall_signature_of(table, number, &signature))
		return call;
	for (unsigned at = 0; at < signature.count; at++)
		if (syscall_type_is_descriptor(signature.arguments[at].type))
			call.places |= 1 << signature.arguments[at].place;
	call.returns_one = syscall_type_is_descriptor(signature.result);
	call.role = call.returns_one ? ROLE_MAKE : ROLE_NONE;
	for (size_t at = 0; at < PC_COUNT(roles); at++)
		if (strcmp(roles[at].name, table->names[number]) == 0)
			call.role = (uint8_t)roles[at].role;
	call.forks = call.role == ROLE_FORK || call.role == ROLE_CLONE;
	return call;
}

void descriptor_calls_init(struct descriptor_calls *calls, const char *arch)
{
	memset(calls, 0, sizeof(*calls));
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++) {
		const struct syscall_table *table = syscall_table_of(arch, is_32_bit);
		calls->is_known[is_32_bit] = table->count;
		for (uint32_t number = 0; number < table->count; number++)
			calls->calls[is_32_bit][number] = describe(table, number);
	}
}

static struct descriptor_effect on_range(enum effect_kind kind, uint64_t first, uint64_t last)
{
	return (struct descriptor_effect){ kind, true, (uint32_t)first, (uint32_t)last };
}

static struct descriptor_effect make(enum descriptor_kind kind, const char *text)
{
	return (struct descriptor_effect){ EFFECT_MAKE, .name = { kind, text } };
}

static struct descriptor_effect copy(uint64_t source, bool survives_exec)
{
	return (struct descriptor_effect){ EFFECT_COPY, .source = (int)source,
		.survives_exec = survives_exec };
}

static struct descriptor_effect copy_over(uint64_t source, uint64_t target, bool survives_exec)
{
	if ((int)source == (int)target)
		return (struct descriptor_effect){ EFFECT_NONE };
	struct descriptor_effect effect = copy(source, survives_exec);
	effect.has_range = true;
	effect.first = effect.last = (uint32_t)target;
	return effect;
}

static struct descriptor_effect flag(uint64_t first, uint64_t last, bool survives_exec)
{
	struct descriptor_effect effect = on_range(EFFECT_FLAG, first, last);
	effect.survives_exec = survives_exec;
	return effect;
}

static const char *protocol_of(int family, int type, int protocol)
{
	type &= ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
	bool is_ip = family == AF_INET || family == AF_INET6;
	if (is_ip && type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return family == AF_INET ? "TCP" : "TCPv6";
	if (is_ip && type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
		return family == AF_INET ? "UDP" : "UDPv6";
	return family == AF_UNIX ? "UNIX" : family == AF_NETLINK ? "NETLINK" : "socket";
}

static struct descriptor_effect effect_of_fcntl(const uint64_t *arguments)
{
	int command = (int)arguments[1];
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return copy(arguments[0], command == F_DUPFD);
	if (command == F_SETFD)
		return flag(arguments[0], arguments[0], !(arguments[2] & FD_CLOEXEC));
	return (struct descriptor_effect){ EFFECT_NONE };
}

static enum effect_kind effect_of_clone(uint64_t flags)
{
	if (!(flags & CLONE_THREAD) != !(flags & CLONE_FILES))
		return EFFECT_UNSHARE;
	return flags & CLONE_THREAD ? EFFECT_NONE : EFFECT_FORK;
}

struct descriptor_effect descriptor_effect_of(
	struct descriptor_call call, const uint64_t *arguments)
{
	const struct descriptor_effect none = { EFFECT_NONE };
	switch ((enum role)call.role) {
	case ROLE_NONE:
		break;
	case ROLE_MAKE:
		return make(DESCRIPTOR_OTHER, NULL);
	case ROLE_SOCKET:
		return make(DESCRIPTOR_SOCKET,
			protocol_of((int)arguments[0], (int)arguments[1], (int)arguments[2]));
	case ROLE_ACCEPT:
		return make(DESCRIPTOR_SOCKET, "socket");
	case ROLE_EVENTFD:
		return make(DESCRIPTOR_OTHER, "eventfd");
	case ROLE_TIMERFD:
		return make(DESCRIPTOR_OTHER, "timerfd");
	case ROLE_EPOLL:
		return make(DESCRIPTOR_OTHER, "eventpoll");
	case ROLE_ADDRESS:
		return on_range(EFFECT_ADDRESS, arguments[0], arguments[0]);
	case ROLE_DUP:
		return copy(arguments[0], true);
	case ROLE_DUP2:
		return copy_over(arguments[0], arguments[1], true);
	case ROLE_DUP3:
		return copy_over(arguments[0], arguments[1], !(arguments[2] & O_CLOEXEC));
	case ROLE_FCNTL:
		return effect_of_fcntl(arguments);
	case ROLE_IOCTL:
		return (uint32_t)arguments[1] == FIOCLEX ? flag(arguments[0], arguments[0], false) :
							   none;
	case ROLE_CLOSE:
		return on_range(EFFECT_CLOSE, arguments[0], arguments[0]);
	case ROLE_CLOSE_RANGE:
		if (arguments[2] & CLOSE_RANGE_UNSHARE)
			return on_range(EFFECT_UNSHARE, 0, UINT32_MAX);
		return arguments[2] & CLOSE_RANGE_CLOEXEC ?
			flag(arguments[0], arguments[1], false) :
			on_range(EFFECT_CLOSE, arguments[0], arguments[1]);
	case ROLE_URING: /* Any request that it submits may be one to close. */
		return (uint32_t)arguments[1] ? on_range(EFFECT_CLOSE, 0, UINT32_MAX) : none;
	case ROLE_EXEC:
		return on_range(EFFECT_EXEC, 0, UINT32_MAX);
	case ROLE_FORK:
		return (struct descriptor_effect){ EFFECT_FORK };
	case ROLE_CLONE:
		return (struct descriptor_effect){ effect_of_clone(arguments[0]) };
	case ROLE_UNSHARE:
		return arguments[0] & CLONE_FILES ? on_range(EFFECT_UNSHARE, 0, UINT32_MAX) : none;
	case ROLE_EXIT:
		return (struct descriptor_effect){ EFFECT_EXIT };
	}
	return none;
}
