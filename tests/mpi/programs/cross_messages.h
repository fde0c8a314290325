/* Every kind of send against every kind of receive. */
#ifndef RS_TESTS_MPI_CROSS_MESSAGES_H
#define RS_TESTS_MPI_CROSS_MESSAGES_H

#include "cross_walk.h"

enum { SEND, RECEIVE, ORDER, SEND_SHAPE, RECEIVE_SHAPE };

/* A send is its form times MODES plus its mode. The exchanges have two kinds in place of modes. */
enum send_mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum send_form { BLOCKING, NONBLOCKING, PERSISTENT, EXCHANGE };
enum { SENDRECV = EXCHANGE * MODES, SENDRECV_REPLACE };
static const char *const send_names[] = {
    "send",   "ssend",     "bsend",      "rsend",      "isend",      "issend",   "ibsend",
    "irsend", "send_init", "ssend_init", "bsend_init", "rsend_init", "sendrecv", "sendrecv_replace",
};

enum { RECV, IRECV, RECV_INIT, PROBE, MPROBE, IMPROBE };
static const char *const receive_names[] = {"recv",  "irecv",  "recv_init",
                                            "probe", "mprobe", "improbe"};

enum { POSTED, UNEXPECTED };
static const char *const order_names[] = {"posted", "unexpected"};

enum { ASK_SOURCE, ASK_TAG, ASK_ROOM };
enum { SPARE_WORDS = 5, BSEND_BYTES = 2 * (MAX_WORDS * sizeof(word) + MPI_BSEND_OVERHEAD) };

/* One rank's side of a trial. */
struct side {
    const struct trial *trial;
    struct layout layout;
    MPI_Request request;
    int tag;
};

/* Cues order the two ranks, out of reach of the wildcards. */
static MPI_Comm cues;
static word *message_buffer;
static word *reply_buffer;
static void *bsend_buffer;

static inline void give_cue(void)
{
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 0, cues);
}

static inline void await_cue(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 0, cues, MPI_STATUS_IGNORE);
}

static inline int form_of(const struct trial *trial)
{
    return trial->on[SEND] / MODES;
}

static inline int mode_of(const struct trial *trial)
{
    return form_of(trial) == EXCHANGE ? STANDARD : trial->on[SEND] % MODES;
}

static inline bool send_has_request(const struct trial *trial)
{
    return form_of(trial) == NONBLOCKING || form_of(trial) == PERSISTENT;
}

static inline bool receive_has_request(const struct trial *trial)
{
    return trial->on[RECEIVE] == IRECV || trial->on[RECEIVE] == RECV_INIT;
}

static inline int rounds_of(const struct trial *trial)
{
    return form_of(trial) == PERSISTENT || trial->on[RECEIVE] == RECV_INIT ? 2 : 1;
}

/* A ready send must know that its receive is posted. */
static inline bool is_legal_message(const struct trial *trial)
{
    return mode_of(trial) != READY || (trial->on[ORDER] == POSTED && receive_has_request(trial));
}

static inline bool asks_any(const struct trial *trial, int question)
{
    return choose(trial->seed, question, 2);
}

static inline int spare_words_of(const struct trial *trial)
{
    return choose(trial->seed, ASK_ROOM, 4) == 0 ? SPARE_WORDS : 0;
}

static inline int describe_message(const struct trial *trial, char *text)
{
    return sprintf(text, " source=%s tag=%s spare=%d",
                   asks_any(trial, ASK_SOURCE) ? "any" : "given",
                   asks_any(trial, ASK_TAG) ? "any" : "given", spare_words_of(trial));
}

static inline void expect_status(const struct side *side, const MPI_Status *status)
{
    int words;

    MPI_Get_elements(status, side->layout.type, &words);
    expect_number("the count", words, side->trial->words);
    expect_number("the source", status->MPI_SOURCE, 1 - rank);
    expect_number("the tag", status->MPI_TAG, side->tag);
}

static inline const word *reply_to(const word *data)
{
    return data + 2;
}

static inline void exchange(const struct side *side, const word *data)
{
    const struct layout *layout = &side->layout;
    bool replaces = side->trial->on[SEND] == SENDRECV_REPLACE;
    word *reply = replaces ? message_buffer : reply_buffer;
    int peer = 1 - rank;
    MPI_Status status;

    if (replaces) {
        MPI_Sendrecv_replace(reply + GUARD, layout->count, layout->type, peer, side->tag, peer,
                             side->tag, WORLD, &status);
    } else {
        blank(reply, layout);
        MPI_Sendrecv(message_buffer + GUARD, layout->count, layout->type, peer, side->tag,
                     reply + GUARD, layout->count, layout->type, peer, side->tag, WORLD, &status);
    }
    expect_status(side, &status);
    expect_painted("reply", reply, layout, reply_to(data), side->trial->words);
}

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static inline void send_blocking(const struct side *side)
{
    blocking_send *const calls[MODES] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};

    calls[mode_of(side->trial)](message_buffer + GUARD, side->layout.count, side->layout.type,
                                1 - rank, side->tag, WORLD);
}

static inline void make_send_request(struct side *side)
{
    request_send *const calls[][MODES] = {
        [NONBLOCKING] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
        [PERSISTENT] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init},
    };

    calls[form_of(side->trial)][mode_of(side->trial)](message_buffer + GUARD, side->layout.count,
                                                      side->layout.type, 1 - rank, side->tag, WORLD,
                                                      &side->request);
}

static inline void send_by_request(struct side *side)
{
    int done = false;

    if (form_of(side->trial) == PERSISTENT)
        MPI_Start(&side->request);
    else
        make_send_request(side);
    if (side->trial->on[ORDER] == UNEXPECTED) {
        if (mode_of(side->trial) == SYNCHRONOUS)
            MPI_Test(&side->request, &done, MPI_STATUS_IGNORE);
        if (done)
            complain("the send completed before its receive began");
        give_cue();
    }
    MPI_Wait(&side->request, MPI_STATUS_IGNORE);
}

static inline void send_once(struct side *side, const word *data)
{
    const struct trial *trial = side->trial;

    paint(message_buffer, &side->layout, data, trial->words);
    if (trial->on[ORDER] == POSTED)
        await_cue();
    if (send_has_request(trial))
        send_by_request(side);
    else if (form_of(trial) == BLOCKING)
        send_blocking(side);
    else
        exchange(side, data);
    if (trial->on[SEND] != SENDRECV_REPLACE)
        expect_painted("send buffer", message_buffer, &side->layout, data, trial->words);
    /* The buffer is ours again, so whoever still reads it gets the wrong bytes. */
    blank(message_buffer, &side->layout);
}

static inline void be_sender(struct side *side)
{
    const struct trial *trial = side->trial;
    void *detached;
    int size;

    side->layout = make_layout(trial->on[SEND_SHAPE], trial->words);
    if (mode_of(trial) == BUFFERED)
        MPI_Buffer_attach(bsend_buffer, BSEND_BYTES);
    if (form_of(trial) == PERSISTENT)
        make_send_request(side);
    for (int round = 0; round < rounds_of(trial); round++)
        send_once(side, data_of(trial->seed + round));
    if (mode_of(trial) == BUFFERED)
        MPI_Buffer_detach(&detached, &size);
}

static inline int source_asked(const struct side *side)
{
    return asks_any(side->trial, ASK_SOURCE) ? MPI_ANY_SOURCE : 1 - rank;
}

static inline int tag_asked(const struct side *side)
{
    return asks_any(side->trial, ASK_TAG) ? MPI_ANY_TAG : side->tag;
}

static inline void receive_matched(const struct side *side, MPI_Status *status)
{
    const struct layout *layout = &side->layout;
    MPI_Message message;
    MPI_Request request;
    MPI_Status probed;

    if (side->trial->on[RECEIVE] == MPROBE) {
        MPI_Mprobe(source_asked(side), tag_asked(side), WORLD, &message, &probed);
        MPI_Mrecv(message_buffer + GUARD, layout->count, layout->type, &message, status);
    } else {
        for (int found = false; !found;)
            MPI_Improbe(source_asked(side), tag_asked(side), WORLD, &found, &message, &probed);
        MPI_Imrecv(message_buffer + GUARD, layout->count, layout->type, &message, &request);
        MPI_Wait(&request, status);
    }
    expect_status(side, &probed);
}

static inline void receive_plain(const struct side *side, MPI_Status *status)
{
    MPI_Status probed;

    if (side->trial->on[RECEIVE] == PROBE) {
        MPI_Probe(source_asked(side), tag_asked(side), WORLD, &probed);
        expect_status(side, &probed);
    }
    MPI_Recv(message_buffer + GUARD, side->layout.count, side->layout.type, source_asked(side),
             tag_asked(side), WORLD, status);
}

/* A sender that blocks cannot say that it has begun, so only a probe can tell. */
static inline void await_arrival(const struct side *side)
{
    if (send_has_request(side->trial))
        await_cue();
    else
        MPI_Probe(1 - rank, side->tag, WORLD, MPI_STATUS_IGNORE);
}

/* A call that blocks comes just after its cue, and so is nearly always ahead of the message. */
static inline void receive_once(struct side *side, const word *data)
{
    const struct trial *trial = side->trial;
    MPI_Status status;

    blank(message_buffer, &side->layout);
    if (trial->on[ORDER] == UNEXPECTED)
        await_arrival(side);
    if (trial->on[RECEIVE] == RECV_INIT)
        MPI_Start(&side->request);
    if (trial->on[RECEIVE] == IRECV)
        MPI_Irecv(message_buffer + GUARD, side->layout.count, side->layout.type, source_asked(side),
                  tag_asked(side), WORLD, &side->request);
    if (trial->on[ORDER] == POSTED)
        give_cue();
    if (receive_has_request(trial))
        MPI_Wait(&side->request, &status);
    else if (trial->on[RECEIVE] == MPROBE || trial->on[RECEIVE] == IMPROBE)
        receive_matched(side, &status);
    else
        receive_plain(side, &status);
    expect_status(side, &status);
    expect_painted("receive buffer", message_buffer, &side->layout, data, trial->words);
}

static inline void send_reply(const struct side *side, const word *data)
{
    struct layout layout = make_layout(side->trial->on[RECEIVE_SHAPE], side->trial->words);

    paint(reply_buffer, &layout, reply_to(data), side->trial->words);
    MPI_Send(reply_buffer + GUARD, layout.count, layout.type, 1 - rank, side->tag, WORLD);
    free_layout(&layout);
}

static inline void be_receiver(struct side *side)
{
    const struct trial *trial = side->trial;

    side->layout = make_layout(trial->on[RECEIVE_SHAPE], trial->words + spare_words_of(trial));
    if (trial->on[RECEIVE] == RECV_INIT)
        MPI_Recv_init(message_buffer + GUARD, side->layout.count, side->layout.type,
                      source_asked(side), tag_asked(side), WORLD, &side->request);
    for (int round = 0; round < rounds_of(trial); round++) {
        receive_once(side, data_of(trial->seed + round));
        if (form_of(trial) == EXCHANGE)
            send_reply(side, data_of(trial->seed + round));
    }
}

static inline void try_message(const struct trial *trial)
{
    enum { TAGS = 32749 };
    struct side side = {.trial = trial, .request = MPI_REQUEST_NULL, .tag = trial->seed % TAGS};

    if (rank == trial->actor)
        be_sender(&side);
    else
        be_receiver(&side);
    if (side.request != MPI_REQUEST_NULL)
        MPI_Request_free(&side.request);
    free_layout(&side.layout);
}

static inline void cross_messages(void)
{
    static const struct cross cross = {
        .axes =
            {
                [SEND] = {"send", send_names, COUNT(send_names)},
                [RECEIVE] = {"receive", receive_names, COUNT(receive_names)},
                [ORDER] = {"order", order_names, COUNT(order_names)},
                [SEND_SHAPE] = {"from", shape_names, SHAPES},
                [RECEIVE_SHAPE] = {"into", shape_names, SHAPES},
            },
        .is_legal = is_legal_message,
        .describe = describe_message,
        .run = try_message,
    };

    message_buffer = allocate(MAX_SPAN * sizeof(word));
    reply_buffer = allocate(MAX_SPAN * sizeof(word));
    bsend_buffer = allocate(BSEND_BYTES);
    MPI_Comm_dup(WORLD, &cues);
    walk(&cross);
    MPI_Comm_free(&cues);
    free(bsend_buffer);
    free(reply_buffer);
    free(message_buffer);
}

#endif
