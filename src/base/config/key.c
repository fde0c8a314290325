#include "base/config/key.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/log.h"

#define HOW_TO_MAKE "; 'ripstop keygen FILE' makes one"

static int digit_value(uint8_t letter)
{
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    letter |= 'a' - 'A';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* The length of what is invisible at the start of the text: white space, a byte-order mark, a
 * no-break or zero-width space, or the empty half of a UTF-16 letter. */
static size_t blank_length(const uint8_t *text, size_t size)
{
    static const char *const marks[] = {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "\xc2\xa0",
                                        "\xe2\x80\x8b"};

    if (*text == '\0' || strchr(" \t\n\v\f\r", *text))
        return 1;
    for (size_t i = 0; i < rs_countof(marks); i++)
        if (size >= strlen(marks[i]) && memcmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

bool rs_key_is_blank(const uint8_t *bytes, size_t size)
{
    uint8_t bits = 0;

    for (size_t i = 0; i < size; i++)
        bits |= bytes[i];
    return bits == 0;
}

const char *rs_key_parse(const uint8_t *text, size_t size, struct rs_key *key)
{
    size_t digits = 0;

    *key = (struct rs_key){0};
    for (size_t at = 0; at < size;) {
        size_t blank = blank_length(text + at, size - at);
        int value = digit_value(text[at]);

        at += rs_max(blank, 1);
        if (blank > 0)
            continue;
        if (value < 0)
            return "holds something other than hexadecimal digits" HOW_TO_MAKE;
        if (digits / 2 == RS_KEY_MOST)
            return "is too long: a key has at most 512 hexadecimal digits";
        key->bytes[digits / 2] |= (uint8_t)(digits % 2 ? value : value << 4);
        digits++;
    }
    if (digits / 2 < RS_KEY_LEAST)
        return "is too short: a key has at least 64 hexadecimal digits" HOW_TO_MAKE;
    if (digits % 2)
        return "has an odd number of hexadecimal digits";
    if (rs_key_is_blank(key->bytes, digits / 2))
        return "holds only zeros, which is no secret" HOW_TO_MAKE;
    key->size = digits / 2;
    return NULL;
}

/* Kubernetes mounts a secret so, for one pod alone, and nobody there can change its mode. */
static bool is_mounted_secret(int fd)
{
    struct statfs mount;

    return fstatfs(fd, &mount) == 0 && mount.f_type == TMPFS_MAGIC && mount.f_flags & ST_RDONLY;
}

static bool is_private(int fd, mode_t mode)
{
    mode_t others = mode & (S_IRWXG | S_IRWXO);

    return others == 0 || (!(others & ~(mode_t)(S_IRGRP | S_IROTH)) && is_mounted_secret(fd));
}

static const char *read_open_file(int fd, struct rs_key *key)
{
    uint8_t text[RS_KEY_FILE_MOST + 1];
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return "is not a regular file";
    if (!is_private(fd, status.st_mode))
        return "is open to other users; close it to them with chmod 600";

    ssize_t size = read(fd, text, sizeof text);
    const char *fault = "cannot be read";

    if (size > RS_KEY_FILE_MOST)
        fault = "is too long: a key file has at most 4096 bytes";
    else if (size >= 0)
        fault = rs_key_parse(text, (size_t)size, key);
    explicit_bzero(text, sizeof text);
    return fault;
}

bool rs_key_read(const char *path, struct rs_key *key, char error[RS_KEY_ERROR_SIZE])
{
    char host[HOST_NAME_MAX + 1] = "";

    /* Each host has its own copy of the file, and a launcher mixes the lines of all. */
    gethostname(host, sizeof host - 1);

    /* Without O_NONBLOCK, a named pipe would hang here. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0) {
        snprintf(error, RS_KEY_ERROR_SIZE, "the key file %.300s cannot be opened on %s: %s", path,
                 host, rs_errno_text(errno));
        return false;
    }

    const char *fault = read_open_file(fd, key);
    close(fd);
    if (fault)
        snprintf(error, RS_KEY_ERROR_SIZE, "the key file %.300s on %s %s", path, host, fault);
    return !fault;
}
