#include "job/root/port_name.h"

#include <stdio.h>
#include <string.h>

#include "base/config/parse.h"
#include "base/text.h"

#define SCHEME "ripstop"
#define VERSIONED_SCHEME SCHEME "1"

void rs_port_name_format(const struct rs_port_name *name, char text[RS_PORT_NAME_SIZE])
{
    char address[RS_ADDRESS_TEXT_SIZE], id[2 * RS_PORT_ID_SIZE + 1], pass[2 * RS_PASS_SIZE + 1];

    snprintf(text, RS_PORT_NAME_SIZE, VERSIONED_SCHEME);
    for (size_t i = 0; i < name->count; i++)
        rs_append(text, RS_PORT_NAME_SIZE, "%c%s", i ? ',' : '/',
                  rs_ip_text(&name->ips[i], 0, address));
    rs_hex_encode(id, name->id, sizeof name->id);
    rs_hex_encode(pass, name->pass, sizeof name->pass);
    rs_append(text, RS_PORT_NAME_SIZE, "/%u/%s/%s", name->port, id, pass);
}

static bool parse_addresses(char *list, struct rs_port_name *name)
{
    for (name->count = 0; list; name->count++)
        if (name->count == RS_SEARCH_ADDRESSES_MOST ||
            !rs_ip_parse(strsep(&list, ","), &name->ips[name->count]))
            return false;
    return name->count > 0;
}

static bool parse_hex(const char *text, uint8_t *bytes, size_t size)
{
    return text && strlen(text) == 2 * size && rs_hex_decode(bytes, size, text);
}

static const char *parse_fields(char *rest, struct rs_port_name *name)
{
    const char *scheme = strsep(&rest, "/");
    uint64_t number;

    if (strncmp(scheme, SCHEME, strlen(SCHEME)) != 0 ||
        !rs_parse_count(scheme + strlen(SCHEME), &number))
        return "it does not start with " VERSIONED_SCHEME "/";
    if (strcmp(scheme, VERSIONED_SCHEME) != 0)
        return "it is from another version of the library";
    if (!parse_addresses(strsep(&rest, "/"), name))
        return "its list of addresses is damaged";
    const char *port = strsep(&rest, "/");

    if (!port || !rs_parse_count(port, &number) || number == 0 || number > UINT16_MAX)
        return "its port number is damaged";
    name->port = (uint16_t)number;
    if (!parse_hex(strsep(&rest, "/"), name->id, sizeof name->id) ||
        !parse_hex(rest, name->pass, sizeof name->pass))
        return "its end is damaged or cut off";
    return NULL;
}

const char *rs_port_name_parse(const char *text, struct rs_port_name *name)
{
    struct rs_word word = rs_parse_trim(text);
    char copy[RS_PORT_NAME_SIZE] = "";

    if (word.length >= sizeof copy)
        return "it is too long";
    memcpy(copy, word.start, word.length);
    return parse_fields(copy, name);
}
