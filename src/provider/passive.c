#include "provider/passive.h"

#include <stdlib.h>
#include <string.h>

#include "provider/auth_key.h"
#include "provider/cm.h"
#include "provider/eq.h"
#include "provider/name.h"
#include "provider/provider.h"

enum { USUAL_BACKLOG = 4096 };

enum stage { UNBOUND, BOUND, LISTENING, SURRENDERED };

struct passive {
    struct fid_pep fid;
    struct rs_fabric *fabric;
    struct fi_info *info;
    struct rs_eq *eq;
    struct rs_eq_source source;
    struct rs_loop loop;

    enum stage stage;
    struct rs_station *station; /* while it is bound or listening */
    struct rs_place name;
    struct rs_porter porter;
    struct rs_list requests;
    size_t request_count, claims, backlog;
};

struct rs_petition {
    struct fid fid;
    struct passive *passive;
    struct rs_list in_passive;
    struct rs_visitor visitor;
    bool claimed;
};

static struct passive *passive_of(struct fid *fid)
{
    return rs_container_of(fid, struct passive, fid.fid);
}

static struct rs_petition *request_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_petition, in_passive);
}

int rs_note_set(struct rs_note *note, const void *data, size_t size)
{
    if (size > RS_NOTE_MOST || (size > 0 && !data))
        return -FI_EINVAL;
    note->size = size;
    rs_copy(note->bytes, data, size);
    return 0;
}

int rs_note_get_option(int level, int name, void *value, size_t *size)
{
    const size_t most = RS_NOTE_MOST;

    if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
        return -FI_ENOPROTOOPT;
    return size ? rs_copy_out(value, size, &most, sizeof most) : -FI_EINVAL;
}

/* Requests. */

/* The one way that a request ends. A caller that has had no answer yet is turned away. */
static void end_request(struct rs_petition *request)
{
    rs_visitor_refuse(&request->visitor, RS_VERDICT_NOBODY, NULL);
    request->passive->claims -= request->claimed;
    request->passive->request_count--;
    rs_list_unlink(&request->in_passive);
    free(request);
}

static struct rs_place caller_of(const struct rs_petition *request)
{
    return (struct rs_place){.ip = request->visitor.ip,
                             .port = rs_card_port(&request->visitor.card)};
}

int rs_petition_claim(struct fid *handle, struct rs_claim *claim)
{
    struct rs_petition *request = rs_container_of(handle, struct rs_petition, fid);
    struct passive *passive = request->passive;
    int result = -FI_EOPBADSTATE;

    rs_loop_enter(&passive->loop);
    if (!request->claimed) {
        request->claimed = true;
        passive->claims++;
        *claim = (struct rs_claim){request, request->visitor.card, caller_of(request),
                                   passive->station->ip};
        result = 0;
    }
    rs_loop_leave(&passive->loop);
    return result;
}

bool rs_petition_accept(struct rs_petition *request, struct rs_channel *channel,
                        const struct rs_note *note)
{
    struct rs_loop *loop = &request->passive->loop;

    rs_loop_enter(loop);
    bool heard = rs_visitor_accept(&request->visitor, channel, note);
    end_request(request);
    rs_loop_leave(loop);
    return heard;
}

void rs_petition_let_go(struct rs_petition *request)
{
    struct passive *passive = request->passive;

    rs_loop_enter(&passive->loop);
    request->claimed = false;
    passive->claims--;
    rs_loop_leave(&passive->loop);
}

/* Programs reject on every error path, even a request that they have accepted. So the handle is
 * looked for, and not followed. */
static int reject(struct fid_pep *fid, fid_t handle, const void *data, size_t size)
{
    struct passive *passive = passive_of(&fid->fid);
    struct rs_note note;
    int result = -FI_EINVAL;

    if (rs_note_set(&note, data, size) < 0)
        return -FI_EINVAL;
    rs_loop_enter(&passive->loop);
    rs_list_each(member, &passive->requests) {
        struct rs_petition *request = request_entry(member);
        if (&request->fid != handle)
            continue;
        rs_visitor_refuse(&request->visitor, RS_VERDICT_REJECTED, &note);
        if (!request->claimed)
            end_request(request);
        result = 0;
        break;
    }
    rs_loop_leave(&passive->loop);
    return result;
}

static int close_request(struct fid *fid)
{
    struct passive *passive = rs_container_of(fid, struct rs_petition, fid)->passive;

    return rs_loop_inherited(&passive->loop) ? 0 : reject(&passive->fid, fid, NULL, 0);
}

static struct fi_ops request_ops = RS_OBJECT_OPS(close_request, rs_no_bind, rs_no_control);

/* False without memory. */
static bool announce(struct passive *passive, struct rs_petition *request,
                     const struct rs_note *note)
{
    struct fi_info *info = fi_dupinfo(passive->info);
    struct rs_place caller = caller_of(request);

    if (info) {
        info->handle = &request->fid;
        if (rs_format_store(info->addr_format, &passive->name, &info->src_addr,
                            &info->src_addrlen) &&
            rs_format_store(info->addr_format, &caller, &info->dest_addr, &info->dest_addrlen) &&
            rs_eq_post_connection(passive->eq, FI_CONNREQ, &passive->fid.fid, info, note) == 0)
            return true;
    }
    fi_freeinfo(info);
    return false;
}

static enum rs_verdict take_request(struct passive *passive, const struct rs_visitor *visitor,
                                    const struct rs_note *note)
{
    if (passive->stage != LISTENING)
        return RS_VERDICT_NOBODY;

    struct rs_petition *request =
        passive->request_count < passive->backlog ? malloc(sizeof *request) : NULL;
    if (!request)
        return RS_VERDICT_BUSY;
    *request = (struct rs_petition){
        .fid = {FI_CLASS_CONNREQ, NULL, &request_ops}, .passive = passive, .visitor = *visitor};
    if (!announce(passive, request, note)) {
        free(request);
        return RS_VERDICT_BUSY;
    }
    rs_visitor_seat(&request->visitor);
    rs_list_append(&passive->requests, &request->in_passive);
    passive->request_count++;
    return RS_VERDICT_ACCEPTED;
}

static void knocked(struct rs_porter *porter, struct rs_visitor *visitor,
                    const struct rs_note *note)
{
    enum rs_verdict verdict =
        take_request(rs_container_of(porter, struct passive, porter), visitor, note);

    if (verdict != RS_VERDICT_ACCEPTED)
        rs_visitor_refuse(visitor, verdict, NULL);
}

/* Its address. The socket listens as soon as it is bound, which keeps the port ours, but requests
 * are turned away until fi_listen. */

static int bind_address(struct passive *passive, const struct rs_place *place)
{
    int result = rs_name_move(&passive->station, &passive->loop, place);

    if (result < 0)
        return result;
    passive->station->dialer.porter = &passive->porter;
    passive->name = rs_station_name(passive->station);
    passive->stage = BOUND;
    return 0;
}

static int set_name(fid_t fid, void *name, size_t size)
{
    struct passive *passive = passive_of(fid);
    struct rs_place place;
    int result = rs_name_read(passive->info->addr_format, name, size, "fi_setname", &place);

    if (result < 0)
        return result;
    rs_loop_enter(&passive->loop);
    result = passive->stage <= BOUND ? bind_address(passive, &place) : -FI_EOPBADSTATE;
    rs_loop_leave(&passive->loop);
    return result;
}

static int get_name(fid_t fid, void *name, size_t *size)
{
    struct passive *passive = passive_of(fid);
    int result = -FI_EOPBADSTATE;

    if (!size)
        return -FI_EINVAL;
    rs_loop_enter(&passive->loop);
    if (passive->stage != SURRENDERED)
        result = rs_format_copy_out(passive->info->addr_format, &passive->name, name, size);
    rs_loop_leave(&passive->loop);
    return result;
}

static int hand_over(struct rs_station *station, struct rs_loop *loop, struct rs_station **heir)
{
    struct rs_station *made = malloc(sizeof *made);
    int result = made ? rs_station_succeed(made, loop, station) : -FI_ENOMEM;

    if (result < 0)
        free(made);
    else
        *heir = made;
    return result;
}

int rs_passive_surrender(struct fid *fid, struct rs_loop *loop, struct rs_station **heir)
{
    struct passive *passive = passive_of(fid);
    int result = -FI_EOPBADSTATE;

    rs_loop_enter(&passive->loop);
    if (passive->stage <= BOUND) {
        result = passive->station ? hand_over(passive->station, loop, heir) : 0;
        rs_name_drop(&passive->station);
        passive->stage = SURRENDERED;
    }
    rs_loop_leave(&passive->loop);
    return result;
}

static int start_listening(struct passive *passive)
{
    int result = 0;

    if (passive->stage > BOUND)
        return -FI_EOPBADSTATE;
    if (!passive->eq)
        return -FI_ENOEQ;
    if (passive->stage == UNBOUND)
        result = bind_address(passive, &passive->name);
    if (result < 0)
        return result;
    passive->stage = LISTENING;
    rs_eq_add_source(passive->eq, &passive->source, &passive->loop);
    return 0;
}

static int listen_for_requests(struct fid_pep *fid)
{
    struct passive *passive = passive_of(&fid->fid);

    rs_loop_enter(&passive->loop);
    int result = start_listening(passive);
    rs_loop_leave(&passive->loop);
    return result;
}

/* The object. */

static int bind_passive(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct passive *passive = passive_of(fid);

    if (flags)
        return -FI_EBADFLAGS;
    rs_loop_enter(&passive->loop);
    int result = passive->stage <= BOUND ? rs_eq_bind(&passive->eq, other) : -FI_EOPBADSTATE;
    rs_loop_leave(&passive->loop);
    return result;
}

static int control_passive(struct fid *fid, int command, void *argument)
{
    struct passive *passive = passive_of(fid);
    const int *backlog = argument;

    if (command != FI_BACKLOG)
        return -FI_ENOSYS;
    if (!backlog || *backlog < 1)
        return -FI_EINVAL;
    rs_loop_enter(&passive->loop);
    passive->backlog = (size_t)*backlog;
    rs_loop_leave(&passive->loop);
    return 0;
}

static void stop(struct passive *passive)
{
    if (passive->eq) {
        rs_eq_remove_source(passive->eq, &passive->source);
        rs_eq_forget(passive->eq, &passive->fid.fid);
    }
    rs_list_each(member, &passive->requests)
        end_request(request_entry(member));
    rs_name_drop(&passive->station);
}

static int close_passive(struct fid *fid)
{
    struct passive *passive = passive_of(fid);

    if (rs_loop_inherited(&passive->loop))
        return 0;
    rs_loop_enter(&passive->loop);
    bool in_use = passive->claims > 0;
    if (!in_use)
        stop(passive);
    rs_loop_leave(&passive->loop);
    if (in_use)
        return -FI_EBUSY;
    rs_loop_close(&passive->loop);
    rs_eq_release(passive->eq);
    fi_freeinfo(passive->info);
    atomic_fetch_sub(&passive->fabric->users, 1);
    free(passive);
    return 0;
}

static ssize_t no_cancel(RS_UNUSED fid_t fid, RS_UNUSED void *context)
{
    return -FI_ENOSYS;
}

static int get_option(RS_UNUSED fid_t fid, int level, int name, void *value, size_t *size)
{
    return rs_note_get_option(level, name, value, size);
}

static int set_option(RS_UNUSED fid_t fid, RS_UNUSED int level, RS_UNUSED int name,
                      RS_UNUSED const void *value, RS_UNUSED size_t size)
{
    return -FI_ENOPROTOOPT;
}

static struct fi_ops object_ops = RS_OBJECT_OPS(close_passive, bind_passive, control_passive);

/* The other slots belong to calls that take no passive endpoint. */
static struct fi_ops_ep option_ops = {
    .size = sizeof option_ops,
    .cancel = no_cancel,
    .getopt = get_option,
    .setopt = set_option,
};

static struct fi_ops_cm connection_calls = {
    .size = sizeof connection_calls,
    .setname = set_name,
    .getname = get_name,
    .getpeer = rs_no_get_peer,
    .connect = rs_no_connect,
    .listen = listen_for_requests,
    .accept = rs_no_accept,
    .reject = reject,
    .shutdown = rs_no_shutdown,
    .join = rs_no_join,
};

/* A request travels over the network even within a host: only cards lead to shared memory. */
static int open_loop(struct rs_loop *loop, const struct fi_info *info)
{
    const struct fi_domain_attr *domain = info->domain_attr;
    const struct fi_ep_attr *endpoint = info->ep_attr;
    struct rs_settings settings;

    if (!rs_provider_settings(&settings) ||
        (domain && !rs_auth_key_take(domain->auth_key, domain->auth_key_size, &settings.key)) ||
        (endpoint && !rs_auth_key_take(endpoint->auth_key, endpoint->auth_key_size, &settings.key)))
        return -FI_EINVAL;
    settings.links = rs_network_links(settings.links);
    return rs_loop_open(loop, &settings, (struct rs_loop_options){0});
}

static struct passive *new_passive(const struct fi_info *info)
{
    struct passive *passive = calloc(1, sizeof *passive);
    struct fi_info *copy = passive ? fi_dupinfo(info) : NULL;

    if (!copy) {
        free(passive);
        return NULL;
    }
    passive->info = copy;
    passive->info->addr_format = rs_name_format(info);
    passive->porter.knocked = knocked;
    passive->backlog = USUAL_BACKLOG;
    rs_list_init(&passive->requests);
    return passive;
}

int rs_passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
                    void *context)
{
    if (!info || (info->ep_attr && info->ep_attr->type != FI_EP_MSG))
        return -FI_EINVAL;

    struct passive *passive = new_passive(info);
    if (!passive)
        return -FI_ENOMEM;

    int result = rs_name_source(info, &passive->name);
    if (result == 0)
        result = open_loop(&passive->loop, info);
    if (result < 0) {
        fi_freeinfo(passive->info);
        free(passive);
        return result;
    }
    passive->fid =
        (struct fid_pep){{FI_CLASS_PEP, context, &object_ops}, &option_ops, &connection_calls};
    passive->fabric = rs_fabric_of(fabric);
    atomic_fetch_add(&passive->fabric->users, 1);
    if (info->src_addr)
        result = set_name(&passive->fid.fid, info->src_addr, info->src_addrlen);
    if (result < 0)
        close_passive(&passive->fid.fid);
    else
        *opened = &passive->fid;
    return result;
}
