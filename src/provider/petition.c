#include "provider/petition.h"

#include <stdlib.h>

#include "provider/cm.h"
#include "provider/format.h"
#include "provider/passive.h"

struct rs_petition {
    struct fid fid;
    struct rs_passive *passive;
    struct rs_list in_passive;
    struct rs_visitor visitor;
    bool claimed;
};

static struct rs_petition *request_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_petition, in_passive);
}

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
    struct rs_passive *passive = request->passive;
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
    struct rs_passive *passive = request->passive;

    rs_loop_enter(&passive->loop);
    request->claimed = false;
    passive->claims--;
    rs_loop_leave(&passive->loop);
}

/* Programs reject on every error path, even a request that they have accepted. So the handle is
 * looked for, and not followed. */
int rs_petition_reject(struct fid_pep *fid, fid_t handle, const void *data, size_t size)
{
    struct rs_passive *passive = rs_container_of(fid, struct rs_passive, fid);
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
    struct rs_passive *passive = rs_container_of(fid, struct rs_petition, fid)->passive;

    return rs_loop_inherited(&passive->loop) ? 0 : rs_petition_reject(&passive->fid, fid, NULL, 0);
}

static struct fi_ops request_ops = RS_OBJECT_OPS(close_request, rs_no_bind, rs_no_control);

/* False without memory. */
static bool announce(struct rs_passive *passive, struct rs_petition *request,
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

static enum rs_verdict take_request(struct rs_passive *passive, const struct rs_visitor *visitor,
                                    const struct rs_note *note)
{
    if (passive->stage != RS_PASSIVE_LISTENING)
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

void rs_petition_knocked(struct rs_porter *porter, struct rs_visitor *visitor,
                         const struct rs_note *note)
{
    enum rs_verdict verdict =
        take_request(rs_container_of(porter, struct rs_passive, porter), visitor, note);

    if (verdict != RS_VERDICT_ACCEPTED)
        rs_visitor_refuse(visitor, verdict, NULL);
}

void rs_petition_end_all(struct rs_passive *passive)
{
    rs_list_each(member, &passive->requests)
        end_request(request_entry(member));
}
