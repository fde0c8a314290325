/* Addresses as text and as socket addresses: in libfabric's formats, a port's name, RIPSTOP_ROOT
 * and FI_RIPSTOP_IFACES. Nothing here looks a name up. */
#include "base/net/iface_filter.h"
#include "front/ofi/format.h"
#include "fuzz.h"
#include "job/root/port_name.h"

static void try_format(uint32_t format, const void *bytes, size_t size)
{
    struct rs_ip_port place, again;
    char written[RS_FORMATTED_SIZE];

    if (rs_format_read(format, bytes, size, &place))
        return;
    size = rs_format_write(format, &place, written);
    REQUIRE(size <= sizeof written);
    REQUIRE(!rs_format_read(format, written, size, &again));
    REQUIRE(rs_ip_equal(&place.ip, &again.ip) && place.port == again.port);
}

static void try_port_name(const char *text)
{
    struct rs_port_name name, again;
    char written[RS_PORT_NAME_SIZE];

    if (rs_port_name_parse(text, &name))
        return;
    REQUIRE(name.count >= 1 && name.count <= RS_SEARCH_ADDRESSES_MOST);
    rs_port_name_format(&name, written);
    REQUIRE(!rs_port_name_parse(written, &again));
    REQUIRE(again.port == name.port && memcmp(again.pass, name.pass, RS_PASS_SIZE) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t formats[] = {FI_ADDR_STR, FI_SOCKADDR, FI_SOCKADDR_IN, FI_SOCKADDR_IN6};
    const struct rs_ip ip = rs_ip_from_v4((const uint8_t[]){10, 1, 2, 3});
    char *text = text_of(data, size);
    char host[RS_HOST_NAME_SIZE];
    uint16_t port = 1;

    for (size_t i = 0; i < rs_countof(formats); i++)
        try_format(formats[i], data, size);
    try_format(FI_ADDR_STR, text, SIZE_MAX);
    try_port_name(text);
    if (rs_job_env_parse_root(text, host, &port))
        REQUIRE(host[0] && strlen(host) < sizeof host && port != 0);
    if (rs_iface_filter_valid(text))
        rs_iface_filter_allows(text, "eth0", &ip);
    free(text);
    return 0;
}
