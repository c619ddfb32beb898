/** @file
 * Socket addresses and name lookup. */
#ifndef MS_ADDRESS_H
#define MS_ADDRESS_H

#include <mstasks/time.h>
#include <sys/socket.h>

/** An IPv4, IPv6 or Unix address. */
typedef struct {
    struct sockaddr_storage storage; /**< As the socket calls of libc take it. */
    socklen_t size;                  /**< How much of `storage` is in use. */
} ms_address;

/** Room for any text from ms_address_format(), with its terminator. */
#define MS_ADDRESS_TEXT_SIZE 112

MS_BEGIN_DECLS

/** Stores up to `capacity` of a host's addresses, best first. A numeric host needs no wait. A name
 * is looked up on the blocking pool, and a timeout or a cancel abandons the lookup there. A
 * function that ms_blocking() runs does the lookup itself, to its end, if the pool is full.
 * @return MS_OK with at least one address; -ENXIO if the host has none; -EAGAIN if the resolver
 * failed for now; -ETIMEDOUT, MS_CANCELLED, -EINVAL, -ENOMEM or the resolver's own error. */
MS_MUST_USE int ms_lookup(const char *host, uint16_t port, ms_duration timeout,
                          ms_address *addresses, size_t capacity, size_t *count);

/** Makes the address of a Unix socket. A path that starts with `@` is in the abstract namespace.
 * @return MS_OK, -EINVAL, or -ENAMETOOLONG beyond 107 bytes. */
MS_MUST_USE int ms_unix_address(const char *path, ms_address *address);

/** The port of an IPv4 or IPv6 address, else 0. */
uint16_t ms_address_port(const ms_address *address);

/** Writes `127.0.0.1:80`, `[::1]:80`, or a Unix socket's path with `?` for each control character.
 * @return MS_OK, -EINVAL, -EAFNOSUPPORT, or -ENOSPC if it does not fit. */
MS_MUST_USE int ms_address_format(const ms_address *address, char *text, size_t size);

MS_END_DECLS
#endif
