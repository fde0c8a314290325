/* The faults that a session has come through, for the job's account of itself. Nothing else depends
 * on this record. */
#include <errno.h>

#include "channel/session.h"

void rs_faults_note_break(const struct rs_path *path, int error, bool interrupts)
{
    struct rs_faults *faults = &path->channel->session->life.faults;

    if (error != ETIMEDOUT && !path->silent) {
        faults->resets += interrupts;
    } else if (!faults->rail_in_doubt && !(faults->rails_lost && faults->rail == path->rail)) {
        faults->rail_in_doubt = true;
        faults->rail = path->rail;
    }
}

void rs_faults_review(struct rs_session *session)
{
    struct rs_faults *faults = &session->life.faults;
    bool same = false, other = false;

    if (!faults->rail_in_doubt)
        return;
    rs_list_each(member, &session->paths) {
        const struct rs_path *path = rs_path_entry(member);

        same |= rs_path_healthy(path) && path->rail == faults->rail;
        other |= rs_path_healthy(path) && path->rail != faults->rail;
    }
    faults->rails_lost += other && !same;
    faults->rail_in_doubt = !other && !same;
}

/* The wait for a first link, or for one that was parked, is no fault. */
void rs_faults_note_relief(struct rs_session *session, rs_time now)
{
    rs_time length = session->life.faults.had_link ? now - session->life.lost_at : 0;

    session->life.faults.stalled += length;
    session->life.faults.outages += length >= RS_SILENCE;
}

bool rs_channel_tally(const struct rs_channel *channel, struct rs_tally *tally)
{
    const struct rs_session *session = channel->session;

    if (!session || !session->confirmed || session->to_self)
        return false;

    const struct rs_faults *faults = &session->life.faults;
    *tally = (struct rs_tally){
        .is_first = rs_channel_ranks_first(channel),
        .counts = {[RS_TALLY_SENT] = channel->lane.stream.end + session->bulk.sent,
                   [RS_TALLY_RECEIVED] = channel->lane.received + session->bulk.received,
                   [RS_TALLY_RECONNECTS] = session->life.resumptions,
                   [RS_TALLY_RETRANSMISSIONS] = session->retransmissions,
                   [RS_TALLY_RESETS] = faults->resets,
                   [RS_TALLY_OUTAGES] = faults->outages,
                   [RS_TALLY_RAILS_LOST] = faults->rails_lost,
                   [RS_TALLY_STALLED_MS] = faults->stalled / RS_MILLISECOND},
    };
    rs_list_each(member, &session->paths)
        tally->counts[RS_TALLY_RETRANSMISSIONS] += rs_path_retransmissions(rs_path_entry(member));
    memcpy(tally->self, rs_scheduler_of(channel)->label, RS_LABEL_SIZE);
    memcpy(tally->peer, session->connect.peer_label, RS_LABEL_SIZE);
    return true;
}
