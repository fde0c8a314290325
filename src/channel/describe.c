#include "channel/describe.h"

#include "channel/session.h"

static const char *const state_names[RS_STATES] = {
    [RS_STATE_ACTIVE] = "active",         [RS_STATE_CONNECTING] = "connecting",
    [RS_STATE_RECOVERING] = "recovering", [RS_STATE_IDLE] = "idle",
    [RS_STATE_PARKED] = "parked",         [RS_STATE_LOCAL_CLOSE] = "closing",
    [RS_STATE_REMOTE_CLOSE] = "closing",  [RS_STATE_CLOSE_ACKED] = "closing",
    [RS_STATE_CLOSED] = "closed",         [RS_STATE_FAILED] = "failed",
};

void rs_describe_name(struct rs_json *json, const char *key, const struct rs_channel *channel)
{
    const struct rs_session *session = channel->session;
    struct rs_ip ips[RS_CARD_ADDRESSES_MOST];
    char text[RS_ADDRESS_TEXT_SIZE];
    uint16_t port = rs_card_port(&channel->card);

    if (rs_card_same_endpoint(&channel->card, &channel->node->card)) {
        rs_json_text(json, key, rs_site_of(channel)->label);
    } else if (session && session->peer_label[0]) {
        rs_json_text(json, key, session->peer_label);
    } else if (rs_card_addresses(&channel->card, ips) > 0) {
        rs_json_text(json, key, rs_ip_text(ips, port, text));
    } else {
        snprintf(text, sizeof text, "local port %u", port);
        rs_json_text(json, key, text);
    }
}

static void describe_path(struct rs_json *json, const struct rs_path *path)
{
    struct rs_link *link = path->link;
    struct rs_link_health health = {0};
    char address[RS_ADDRESS_TEXT_SIZE];

    rs_json_open(json, NULL, '{');
    rs_json_text(json, "kind", rs_link_kind_name(link->kind));
    rs_json_text(json, "state",
                 path->state != RS_PATH_UP ? "connecting"
                 : path->silent            ? "silent"
                                           : "up");
    rs_json_bool(json, "ordered", path == path->channel->session->lane);
    if (!rs_ip_is_any(&link->remote_ip))
        rs_json_text(json, "address", rs_ip_text(&link->remote_ip, 0, address));
    if (path->state == RS_PATH_UP && link->ops->health)
        link->ops->health(link, &health);
    if (health.round_trip)
        rs_json_number(json, "round_trip_us", health.round_trip / RS_MICROSECOND);
    rs_json_close(json, '}');
}

void rs_describe_channel(struct rs_json *json, const struct rs_channel *channel)
{
    static const struct rs_session none;
    const struct rs_session *session = channel->session ? channel->session : &none;

    rs_json_text(json, "state", state_names[channel->state]);
    rs_json_open(json, "links", '[');
    if (channel->session)
        rs_list_each(member, &session->paths)
            describe_path(json, rs_path_entry(member));
    rs_json_close(json, ']');
    rs_json_number(json, "sent_bytes", channel->stream.end + session->bulk_sent);
    rs_json_number(json, "received_bytes", channel->received + session->bulk_received);
    rs_json_number(json, "reconnects", session->resumptions);
}
