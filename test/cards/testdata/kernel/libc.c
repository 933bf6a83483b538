// The functions of libc through which the libraries reach the kernel. Go calls none of them.
#include "kernel.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum kind { ORDINARY, UVERBS, CM, NETLINK };

struct card card;
static _Atomic enum kind kinds[1024]; // by descriptor
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void read_card(void)
{
	const char *text = getenv("STANDIN_CARD");
	if (!text || sscanf(text, "%31s %u %u %x %x", card.name, &card.driver_id, &card.abi, &card.vendor, &card.part) != 5 ||
	    !(card.driver = find_driver(card.name))) {
		fputs("STANDIN_CARD describes no card\n", stderr);
		abort();
	}
	card.is_iwarp = strstr(text, "iwarp=true");
}

static enum kind kind_of(int fd) { return (unsigned)fd < LENGTH(kinds) ? kinds[fd] : ORDINARY; }

static int remember(int fd, enum kind kind)
{
	if (fd >= (int)LENGTH(kinds))
		abort();
	if (fd >= 0)
		kinds[fd] = kind;
	return fd;
}

static long result(int error, long success) { return error ? (errno = error, -1) : success; }

int open(const char *path, int flags, ...)
{
	if (!strcmp(path, "/dev/infiniband/uverbs0"))
		return remember(eventfd(0, EFD_CLOEXEC), UVERBS);
	if (!strcmp(path, "/dev/infiniband/rdma_cm"))
		return remember(eventfd(0, EFD_CLOEXEC), CM);
	va_list rest;
	va_start(rest, flags);
	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int close(int fd)
{
	if (kind_of(fd) != ORDINARY)
		kinds[fd] = ORDINARY;
	return syscall(SYS_close, fd);
}

int fstat(int fd, struct stat *status)
{
	enum kind kind = kind_of(fd);
	if (kind != UVERBS && kind != CM)
		return syscall(SYS_fstat, fd, status);
	*status = (struct stat){.st_mode = S_IFCHR | 0666, .st_rdev = makedev(NODE_MAJOR, kind == CM ? CM_MINOR : UVERBS_MINOR)};
	return 0;
}

// A library that was built for an older glibc calls this instead.
int __fxstat(int version, int fd, struct stat *status) { return fstat(fd, status); }

ssize_t write(int fd, const void *data, size_t size)
{
	enum kind kind = kind_of(fd);
	if (kind != UVERBS && kind != CM)
		return syscall(SYS_write, fd, data, size);
	pthread_mutex_lock(&lock);
	int error = kind == CM ? cm_command(fd, data) : uverbs_command(data);
	pthread_mutex_unlock(&lock);
	return result(error, size);
}

// After ENOTTY, libibverbs writes its commands instead.
int ioctl(int fd, unsigned long request, void *argument)
{
	if (kind_of(fd) != UVERBS)
		return syscall(SYS_ioctl, fd, request, argument);
	return result(card.driver->ioctl ? card.driver->ioctl(argument) : ENOTTY, 0);
}

// Doorbells and rings become plain memory, which a test can find by its name.
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (flags & MAP_ANONYMOUS || kind_of(fd) != UVERBS)
		return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
	int file = memfd_create("card", MFD_CLOEXEC);
	if (file < 0 || ftruncate(file, size))
		abort();
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, 0);
	close(file);
	if (memory != MAP_FAILED && card.driver->map)
		card.driver->map(memory, offset);
	return memory;
}

// RDMA's netlink socket becomes one that may send to itself.
int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA)
		return remember(syscall(SYS_socket, domain, type, NETLINK_USERSOCK), NETLINK);
	return syscall(SYS_socket, domain, type, protocol);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (kind_of(fd) != NETLINK)
		return syscall(SYS_sendmsg, fd, message, flags);
	const struct nlmsghdr *request = message->msg_iov->iov_base;
	struct sockaddr_nl self = {.nl_family = AF_NETLINK, .nl_pid = request->nlmsg_pid};
	uint64_t answer[64] = {0};
	return sendto(fd, answer, netlink_answer(request, answer), 0, (void *)&self, sizeof self) < 0 ? -1 : (ssize_t)request->nlmsg_len;
}
