#include "api/net/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/un.h>

enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };
enum { PATH_SIZE = sizeof(struct sockaddr_un) - PATH_OFFSET };

_Static_assert(PATH_SIZE < MS_ADDRESS_TEXT_SIZE, "any path fits");

/* An abstract name starts with a zero byte and has none at its end. */
int ms_unix_address(const char *path, ms_address *address) {
    if (!path || !*path || !address) return -EINVAL;
    const size_t length = strlen(path);
    if (length >= PATH_SIZE) return -ENAMETOOLONG;
    const bool is_abstract = *path == '@';
    *address =
        (ms_address){{.ss_family = AF_UNIX}, (socklen_t)(PATH_OFFSET + length + !is_abstract)};
    char *name = (char *)&address->storage + PATH_OFFSET;
    memcpy(name + is_abstract, path + is_abstract, length - is_abstract);
    return MS_OK;
}

static bool is_internet(const ms_address *address) {
    return address->storage.ss_family == AF_INET || address->storage.ss_family == AF_INET6;
}

/* Both families keep it in the same place. */
uint16_t ms_address_port(const ms_address *address) {
    if (!ms__is_address(address) || !is_internet(address)) return 0;
    struct sockaddr_in internet;
    memcpy(&internet, &address->storage, sizeof internet);
    return ntohs(internet.sin_port);
}

/* A peer chooses its own name, which may end up in a log. */
static void spell_path(const ms_address *address, char *text) {
    const char *name = (const char *)&address->storage + PATH_OFFSET;
    size_t length = MIN(address->size - PATH_OFFSET, PATH_SIZE);
    if (length && *name) length = strnlen(name, length);
    memcpy(text, name, length);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f') text[i] = '?';
    }
    if (length && !*name) *text = '@';
    text[length] = '\0';
}

int ms_address_format(const ms_address *address, char *text, size_t size) {
    if (!ms__is_address(address) || !text) return -EINVAL;
    char name[MS_ADDRESS_TEXT_SIZE];
    int length;
    if (address->storage.ss_family == AF_UNIX) {
        spell_path(address, name);
        length = snprintf(text, size, "%s", name);
    } else if (is_internet(address)) {
        if (getnameinfo((const struct sockaddr *)&address->storage, address->size, name,
                        sizeof name, NULL, 0, NI_NUMERICHOST)) {
            return -EINVAL;
        }
        length = snprintf(text, size, address->storage.ss_family == AF_INET ? "%s:%u" : "[%s]:%u",
                          name, ms_address_port(address));
    } else {
        return -EAFNOSUPPORT;
    }
    return (size_t)length < size ? MS_OK : -ENOSPC;
}
