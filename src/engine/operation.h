/* What the engine's files share. Beyond them it is only for the upper layer. */
#ifndef RS_ENGINE_OPERATION_H
#define RS_ENGINE_OPERATION_H

#include "engine/engine.h"

enum {
    /* What a message costs in credit beyond its payload: about what keeping it takes. */
    RS_MESSAGE_COST = 192,
    RS_FIRST_CREDIT = 128 * 1024,
    /* Reads, writes and atomics in flight to one peer. It bounds what their answers take. */
    RS_REQUESTS_MOST = 256,
    RS_SMALL_PAYLOAD = 64,
};

#define RS_MESSAGE_KINDS (FI_MSG | FI_TAGGED | FI_COLLECTIVE)
#define RS_CONFIRM_FLAGS (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
/* In the flags of a waiting inject, which was counted when it was copied. */
#define RS_COUNTED (UINT64_C(1) << 63)

enum rs_operation_kind {
    RS_OP_RECEIVE,
    RS_OP_SEND,
    RS_OP_WRITE,
    RS_OP_READ,
    RS_OP_ATOMIC,
    /* A peer's large read or write. */
    RS_OP_SERVED_READ,
    RS_OP_SERVED_WRITE,
    /* Takes a prepaid payload that has no receive yet. Its context is the kept message. */
    RS_OP_HOLD,
};

/* How the payload of one of our requests moves. */
enum rs_stage { RS_STAGE_EAGER, RS_STAGE_AWAIT_CTS, RS_STAGE_TRANSFER, RS_STAGE_FRAGMENTS };

struct rs_operation {
    enum rs_operation_kind kind;
    uint64_t flags; /* those of its completion, and FI_COMPLETION */
    void *context;
    struct rs_queue *queue; /* where it holds a reservation, or NULL */

    union {
        struct {
            struct rs_posted posted;
            struct rs_operation *whole; /* the multi-receive buffer that this is a piece of */
            bool is_plain;              /* it may be completed by the shortcut */
            bool released;              /* it takes no more */
            int error;                  /* with which it was released */
            size_t used, pieces;        /* of a multi-receive buffer */
        } receive;
        struct {
            struct rs_hashed by_id;
            uint64_t position; /* of its frame */
            size_t credit;     /* that it spent */
            enum rs_stage stage;
            bool deferred;
        } request;
        struct {
            struct rs_list in_use;
            struct rs_region *regions[RS_IOV_MOST];
            size_t region_count;
        } served;
    };

    /* Here, so that a posted receive touches as few cache lines as may be. */
    struct rs_transfer transfer;

    /* Once it is in flight. */
    struct rs_peer *peer;
    struct rs_list in_peer;
    uint64_t id; /* the initiator's */
    uint64_t tag, data;
    size_t size;   /* of the message, whatever fits */
    size_t offset; /* of the next fragment */
};

#define rs_operation_entry(member) rs_container_of(member, struct rs_operation, in_peer)

/* A message as it arrives, or as it was kept. */
struct rs_arrival {
    struct rs_peer *peer;
    uint64_t tag, data;
    uint64_t flags; /* FI_REMOTE_CQ_DATA, or 0 */
    size_t size;
    const void *payload; /* NULL if only its RTS has come, or still on its way */
    uint64_t id;         /* of an RTS */
    uint32_t era;
    bool prepaid, deferred, in_fragments, unmetered;
    struct rs_operation *holder; /* of a prepaid payload that is on its way to a kept message */
};

struct rs_message {
    struct rs_unexpected unexpected;
    struct rs_arrival arrival;
    void *claimant;
    void *fetched; /* the room for a deferred payload that was sent for after all, or NULL */
    uint8_t payload[];
};

/* The two directions of a request have different transfer IDs, so ours never meet the peer's. */
static inline uint64_t rs_transfer_id(uint64_t request, bool toward_initiator)
{
    return request << 1 | toward_initiator;
}

static inline struct rs_matcher *rs_matcher_for(struct rs_engine *engine, uint64_t flags)
{
    return &engine->matchers[flags & FI_TAGGED       ? RS_SPACE_TAGGED
                             : flags & FI_COLLECTIVE ? RS_SPACE_COLLECTIVE
                                                     : RS_SPACE_UNTAGGED];
}

/* Where an operation with these flags reports, given the caller's queue for its kind. */
static inline struct rs_queue *rs_queue_for(struct rs_engine *engine, struct rs_queue *callers,
                                            uint64_t flags)
{
    return flags & RS_CALLBACK_BIT ? &engine->callbacks.due : callers;
}

/* Counts the end of an operation with these flags. */
static inline void rs_count(struct rs_engine *engine, enum rs_count count, uint64_t flags,
                            int error)
{
    if (rs_unlikely(engine->counters[count]) && !(flags & (RS_CALLBACK_BIT | RS_COUNTED)))
        rs_counter_count(engine->counters[count], error);
}

static inline struct rs_peer *rs_peer_of(struct rs_channel *channel)
{
    return rs_container_of(channel, struct rs_peer, channel);
}

#define rs_peer_entry(member) rs_container_of(member, struct rs_peer, channel.in_all)

static inline bool rs_is_request(const struct rs_operation *operation)
{
    return operation->kind != RS_OP_RECEIVE && operation->kind < RS_OP_SERVED_READ;
}

static inline fi_addr_t rs_peer_address(struct rs_peer *peer)
{
    struct rs_engine *engine = peer->engine;

    if (peer->address == FI_ADDR_NOTAVAIL && engine->identify)
        peer->address = engine->identify(engine, rs_channel_card(&peer->channel));
    return peer->address;
}

RS_INLINE struct rs_operation *rs_operation_new(struct rs_engine *engine,
                                                enum rs_operation_kind kind, struct rs_queue *queue,
                                                uint64_t flags, void *context)
{
    struct rs_operation *operation = rs_pool_get(&engine->operations);

    if (rs_unlikely(!operation))
        return NULL;
    if (queue && rs_unlikely(!rs_queue_reserve(queue))) {
        rs_pool_put(&engine->operations, operation);
        return NULL;
    }
    operation->kind = kind;
    operation->flags = flags;
    operation->context = context;
    operation->queue = queue;
    return operation;
}

/* For one that is on no list. It reports nothing. */
RS_INLINE void rs_operation_free(struct rs_engine *engine, struct rs_operation *operation)
{
    if (operation->queue)
        rs_queue_unreserve(operation->queue);
    rs_pool_put(&engine->operations, operation);
}

/* operation.c */

/* Turns a reservation into an entry with no error and no source, and returns it. */
RS_INLINE struct rs_completion *rs_complete(struct rs_queue *queue, void *context, uint64_t flags)
{
    struct rs_completion *completion = rs_queue_add(queue);

    completion->entry = (struct fi_cq_tagged_entry){.op_context = context, .flags = flags};
    completion->source = FI_ADDR_NOTAVAIL;
    completion->error = 0;
    return completion;
}

/* `text` may be NULL. */
void rs_completion_fail(struct rs_completion *completion, int error, const char *text);

/* The counter of a send, read, write or atomic, by the flags of its completion. */
static inline enum rs_count rs_counter_for(uint64_t flags)
{
    if (flags & FI_SEND)
        return RS_COUNT_SEND;
    return flags & FI_READ ? RS_COUNT_READ : RS_COUNT_WRITE;
}

/* Puts it in flight with a peer. */
void rs_operation_attach(struct rs_operation *operation, struct rs_peer *peer);
/* The one way that an operation in flight ends. A closing engine reports nothing. */
void rs_operation_end(struct rs_operation *operation, int error, const char *text);

/* Starts one of our sends, reads, writes or atomics: gives it an ID and room for its frame.
 * Returns NULL without memory. rs_channel_commit follows. */
struct rs_operation *rs_request_start(struct rs_peer *peer, enum rs_operation_kind kind,
                                      uint64_t flags, void *context, size_t frame_size,
                                      struct rs_writer *frame);
/* Prepares its transfer to push so many bytes. */
void rs_request_ready_payload(struct rs_operation *request, size_t size);
/* Takes its frame back, if that has not left. */
bool rs_request_retract(struct rs_operation *request);

/* Sends a frame of up to two numbers, and `size` more bytes for which it returns the room; the
 * caller then commits `rs_answer_size`. Without memory it aborts the channel and returns NULL. */
void *rs_answer_start(struct rs_peer *peer, enum rs_frame_type type, uint64_t first,
                      uint64_t second, size_t size);
void rs_answer_with(struct rs_peer *peer, enum rs_frame_type type, unsigned flags, uint64_t first,
                    uint64_t second);

static inline void rs_answer(struct rs_peer *peer, enum rs_frame_type type, uint64_t first,
                             uint64_t second)
{
    rs_answer_with(peer, type, 0, first, second);
}

static inline size_t rs_answer_size(size_t size)
{
    return RS_FRAME_HEADER_SIZE + 2 * sizeof(uint64_t) + size;
}

/* Each handler of a frame returns NULL, or how the peer broke the protocol. */
const char *rs_on_cts(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_ack(struct rs_peer *peer, unsigned flags, struct rs_reader *body);

/* arrive.c */

const char *rs_on_message(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_rts(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
/* For one that is on no list. */
void rs_message_free(struct rs_message *message);
/* For one that is unexpected. Its sender is not told. */
void rs_message_drop(struct rs_matcher *matcher, struct rs_message *message);
/* Makes a kept message take the payload that is about to come, into this room. */
void rs_message_hold(struct rs_message *message, void *room);

/* deferred.c */

/* Whether a small message should leave its payload here. `followed`: others wait behind it. */
bool rs_deferred_wanted(const struct rs_peer *peer, size_t size, bool followed);
void rs_deferred_alarm(struct rs_peer *peer);
/* The peer's application waits, with deferred sends unfinished. */
void rs_deferred_on_stuck(struct rs_peer *peer);

/* fragment.c */

/* A CTS has asked for so many bytes of the send in fragments. */
void rs_fragments_send(struct rs_operation *send, size_t size);
/* Sends a few that are due. Only for rs_node_user.writable. */
void rs_fragments_pump(struct rs_peer *peer);
/* Asks for `transfer.size` bytes in fragments. */
void rs_fragments_expect(struct rs_operation *receive);
const char *rs_on_fragment(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
/* Puts such sends and receives back among the peer's other operations, to be ended with them. */
void rs_fragments_stop(struct rs_peer *peer);
/* These copy a range that the buffer has, through its packer if the flags say so. */
void rs_payload_read(const struct rs_buffer *buffer, uint64_t flags, size_t offset, void *to,
                     size_t size);
void rs_payload_write(const struct rs_buffer *buffer, uint64_t flags, size_t offset,
                      const void *from, size_t size);

/* shortcut.c */

void rs_shortcut_frame(struct rs_channel *channel, unsigned type, unsigned flags, const void *bytes,
                       size_t size);

/* send.c */

enum { RS_MESSAGE_HEADER_SIZE = RS_FRAME_HEADER_SIZE + 2 * sizeof(uint64_t) };

/* Starts a MESSAGE or RTS that fills the writer. */
RS_INLINE void rs_put_envelope(struct rs_writer *frame, enum rs_frame_type type,
                               unsigned more_flags, uint64_t tag, uint64_t data, uint64_t flags)
{
    unsigned frame_flags = more_flags | (flags & FI_TAGGED ? RS_FLAG_TAGGED : 0) |
                           (flags & FI_REMOTE_CQ_DATA ? RS_FLAG_DATA : 0);

    rs_put_header(frame, type, frame_flags, frame->left);
    rs_put_u64(frame, tag);
    rs_put_u64(frame, flags & FI_REMOTE_CQ_DATA ? data : 0);
}

/* As rs_engine_inject, in every case. */
int rs_send_inject(struct rs_peer *peer, const void *bytes, size_t size, uint64_t tag,
                   uint64_t data, uint64_t flags);

/* Starts a send whose turn has come, or returns -FI_EAGAIN. `followed`: others wait behind it. */
int rs_send_start(struct rs_peer *peer, const struct rs_send *send, bool followed);

/* rma.c: the same for reads and writes. */

int rs_read_start(struct rs_peer *peer, const struct rs_rma *rma);
int rs_write_start(struct rs_peer *peer, const struct rs_rma *rma);

/* receive.c */

/* A receive that is on no list yet, or NULL without memory. */
RS_INLINE struct rs_operation *rs_receive_new(struct rs_engine *engine,
                                              const struct rs_receive *request, uint64_t flags)
{
    struct rs_operation *receive = rs_operation_new(
        engine, RS_OP_RECEIVE, rs_queue_for(engine, engine->receive_queue, flags),
        FI_RECV | (flags & (RS_MESSAGE_KINDS | RS_CALLBACK | RS_PACKED | FI_MULTI_RECV)),
        request->context);

    if (rs_unlikely(!receive))
        return NULL;
    receive->receive.whole = NULL;
    receive->receive.is_plain = false;
    rs_buffer_init(&receive->transfer.buffer, request->iov, request->count);
    /* A packer is no memory to write to, so every byte takes the way of those that do not fit. */
    if (flags & RS_PACKED)
        receive->transfer.buffer.parts[0].iov_len = 0;
    return receive;
}

RS_INLINE struct rs_message *rs_oldest_message(struct rs_matcher *matcher, struct rs_peer *from,
                                               const struct rs_receive *request)
{
    struct rs_unexpected *found =
        rs_matcher_find_unexpected(matcher, request->tag, request->ignore, from);

    return found ? rs_container_of(found, struct rs_message, unexpected) : NULL;
}

/* As rs_engine_receive, in every case. */
int rs_receive_post(struct rs_engine *engine, struct rs_peer *from,
                    const struct rs_receive *request);
/* Gives a message to the oldest posted receive that takes it, if there is one. */
bool rs_receive_match(struct rs_matcher *matcher, const struct rs_arrival *arrival);
/* The same for receives that may be shared. */
bool rs_receive_match_shared(struct rs_matcher *matcher, const struct rs_arrival *arrival);
/* Ends a receive that has matched and is on no list. Its tag, data, size and peer are set. */
void rs_receive_finish(struct rs_operation *receive, int error, const char *text);
/* The payload of a rendezvous is in place: sends the ACK, and ends the receive of this transfer. */
void rs_receive_arrived(struct rs_transfer *transfer);
/* Ends a posted receive. */
void rs_receive_withdraw(struct rs_engine *engine, struct rs_matcher *matcher,
                         struct rs_operation *receive, int error, const char *text);
/* Lets an arrival fill a receive that is on no list and is not a multi-receive. */
void rs_receive_fill(struct rs_operation *receive, const struct rs_arrival *arrival);

#define rs_posted_entry(member) \
    rs_container_of(member, struct rs_operation, receive.posted.in_order)
#define rs_message_entry(member) rs_container_of(member, struct rs_message, unexpected.in_order)

/* probe.c: receives with FI_PEEK or FI_CLAIM. */

int rs_receive_peek(struct rs_engine *engine, struct rs_peer *from,
                    const struct rs_receive *request);
int rs_receive_by_context(struct rs_engine *engine, const struct rs_receive *request);

/* peer.c */

/* A receive or peek that names the peer has found nothing. Returns 0, or the peer's failure. */
int rs_peer_await_slowly(struct rs_peer *peer);

static inline int rs_peer_await(struct rs_peer *peer)
{
    return rs_likely(rs_channel_engaged(&peer->channel)) ? 0 : rs_peer_await_slowly(peer);
}

/* A peek that names it has missed, which counts as waiting for a while. */
void rs_peer_note_probe(struct rs_peer *peer);

/* Makes sure that the alarms of pending and deferred sends ring soon. */
void rs_peer_set_alarm(struct rs_peer *peer);

/* Ends all its operations but the injects that still wait, and returns how many were the user's. */
size_t rs_peer_end_operations(struct rs_peer *peer, int error, const char *text);
void rs_peer_destroy(struct rs_peer *peer);
/* Destroys it if nothing needs it any more. */
void rs_peer_collect(struct rs_peer *peer);
/* As rs_node_user.frame. */
void rs_peer_frame(struct rs_channel *channel, unsigned type, unsigned flags, const void *bytes,
                   size_t size);
extern const struct rs_node_user rs_engine_user;

/* lookup.c: as in rs_node_user. */

void rs_peer_linked(struct rs_channel *channel);
void rs_peer_answered(struct rs_channel *channel, bool accepted, const struct rs_conn_data *data);
void rs_peer_merged(struct rs_channel *channel, struct rs_channel *known);

/* share.c */

/* Whose queue gets the entries that concern no message: its own, or its first sharer's. */
struct rs_engine *rs_engine_reporter(struct rs_engine *engine);
/* Makes a receive without a queue report to this engine's, if it shares. False without memory. */
bool rs_receive_borrow(struct rs_operation *receive, struct rs_engine *engine);
void rs_engine_stop_sharing(struct rs_engine *engine);

/* credit.c */

/* How long one side must stand still before the other acts on that. */
#define RS_PATIENCE (100 * RS_MILLISECOND)

/* Whether the application has been waiting since the scheduler had made so many empty polls. */
bool rs_application_waits(const struct rs_engine *engine, uint64_t empty_polls);
/* Lets the peer have so much more here, without granting it. False at the ceiling. */
bool rs_credit_stretch(struct rs_peer *peer, size_t size);
/* For a closing engine, which keeps nothing: lets the peer send all that it still has. */
void rs_credit_waive(struct rs_peer *peer);
void rs_credit_reset(struct rs_peer *peer);
/* Tells the peer that we wait for credit. Returns -FI_EAGAIN. */
int rs_credit_beg(struct rs_peer *peer);
void rs_credit_grant(struct rs_peer *peer);
void rs_credit_note_rts(struct rs_peer *peer, size_t size);
void rs_credit_alarm(struct rs_peer *peer);
const char *rs_on_credit(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_starved(struct rs_peer *peer, unsigned flags, struct rs_reader *body);

/* The room that its payload takes if it is kept. */
static inline size_t rs_arrival_room(const struct rs_arrival *arrival)
{
    return arrival->payload || arrival->prepaid ? arrival->size : 0;
}

static inline size_t rs_arrival_cost(const struct rs_arrival *arrival)
{
    return RS_MESSAGE_COST + rs_arrival_room(arrival);
}

/* A message of this session no longer takes memory here. */
RS_INLINE void rs_credit_free(struct rs_peer *peer, size_t cost)
{
    struct rs_credit *credit = &peer->credit;

    credit->freed += cost;
    if (rs_unlikely(credit->freed >= credit->window / 4 || credit->starved))
        rs_credit_grant(peer);
}

/* serve.c: the target's side of reads, writes and atomics. */

const char *rs_on_write(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_read(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_atomic(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_release(struct rs_peer *peer, unsigned flags, struct rs_reader *body);

#endif
