/* A trunk is the channel between the hub and one far half, and the notes that they pass on it. */
#ifndef RS_CLI_LAUNCH_COMMON_TRUNK_H
#define RS_CLI_LAUNCH_COMMON_TRUNK_H

#include "core/core.h"

/* A daemon's command is the longest, and the kernel allows it no more. */
enum { RS_NOTE_MOST = 128 * 1024, RS_NOTE_IDS = 1 << 24 };

/* Unless it says otherwise, a note's ID is that of a daemon, which the hub has chosen. */
enum rs_note_type {
    /* From the hub. */
    RS_NOTE_START, /* its command, as words */
    RS_NOTE_ASK,   /* for `ripstop status`; the ID is the question's */
    RS_NOTE_QUIT,  /* the job is over; the number is 1 if it has failed */
    /* From a far half. */
    RS_NOTE_HELLO,  /* its card; the ID is the host's, and the number its process ID */
    RS_NOTE_OPENED, /* the daemon has connected */
    RS_NOTE_OUTPUT, /* what daemons have printed */
    RS_NOTE_ENDED,  /* the number is its status, as a shell gives it */
    RS_NOTE_ANSWER, /* a piece of the answer to that question; an empty one is the last */
    RS_NOTE_ENDING, /* a signal ends the far half, and so the job */
    RS_NOTE_BYE,    /* nothing of the job is left there */
    /* From either. */
    RS_NOTE_CLOSE, /* the launcher, or a daemon that lingers, has closed its connection */
    RS_NOTE_DATA,  /* of the daemon's connection */
    RS_NOTE_ROOM,  /* so many bytes of it have been passed on */
    RS_NOTE_MEMO,  /* one of wire/memo.h */
    RS_NOTE_TYPES,
};

struct rs_note {
    enum rs_note_type type;
    uint32_t id, number;
    const char *bytes; /* in one that has arrived, a NUL follows them */
    size_t size;
};

struct rs_trunk;

/* Notes arrive once and in order, and last only for the call. */
typedef void rs_note_handler(struct rs_trunk *trunk, const struct rs_note *note);

struct rs_trunk_user {
    rs_note_handler *handlers[RS_NOTE_TYPES]; /* a note that has none is dropped */
    /* The other end could not be reached for the peer time-out, or has broken the protocol. */
    void (*failed)(struct rs_trunk *trunk);
};

/* All zeros is one that is not open. */
struct rs_trunk {
    struct rs_peer *peer;
    const struct rs_trunk_user *user;
    struct rs_callback arrival;
    char *inbox;
    size_t unsent; /* bytes that it holds for the other end */
};

/* Opens this process's endpoint, or says why not. `greeted` takes hellos, with a NULL trunk. */
bool rs_trunks_open(const struct rs_settings *settings, rs_note_handler *greeted);
/* These two need that endpoint. */
const struct rs_listener *rs_trunks_listener(void);
const struct rs_card *rs_trunks_card(void);
/* In place of rs_loop_turn, whether or not there is an endpoint. Handlers run only in here. */
void rs_trunks_turn(rs_time deadline);

/* The card is a usable one. A trunk stays in place for good. */
void rs_trunk_open(struct rs_trunk *trunk, const struct rs_card *card,
                   const struct rs_trunk_user *user);
/* Copies the note. On a trunk that is not open or has failed, it is dropped. */
void rs_trunk_send(struct rs_trunk *trunk, struct rs_note note);
bool rs_trunk_is_up(const struct rs_trunk *trunk);

#endif
