/* Direct copies between the ends of a local link. A loan that should have been recalled and was not
 * reaches a buffer that has been given back, which the checks of buffers then notice. */
#include "cells.h"
#include "pipe.h"
#include "process.h"

enum { GARBAGE = 0xe7 };

struct sim_end *sim_lender;

static uint64_t pass_for(const struct sim_end *owner, enum rs_loan_use use,
                         const struct rs_loan *loan)
{
    return rs_mix(rs_mix((uint64_t)owner->number << 32 | owner->recalls[use]) ^ loan->size);
}

static bool possible(struct rs_link *link)
{
    return !sim_end_of(link)->other->forbidden;
}

static struct rs_loan lend(struct rs_link *link, enum rs_loan_use use, struct iovec memory)
{
    struct rs_loan loan = {(uintptr_t)memory.iov_base, memory.iov_len, 0};

    sim_lender = sim_end_of(link);
    loan.pass = pass_for(sim_lender, use, &loan);
    return loan;
}

static void recall(struct rs_link *link, enum rs_loan_use use, rs_time patience RS_UNUSED)
{
    sim_end_of(link)->recalls[use]++;
    sim_milestone(use == RS_LOAN_TO_READ ? SIM_RECALLED_READ : SIM_RECALLED_WRITE);
}

static bool copy(struct rs_link *link, enum rs_loan_use use, const struct rs_loan *loan,
                 size_t offset, const struct iovec *parts, size_t count)
{
    struct sim_end *end = sim_end_of(link);
    uint8_t *theirs = (uint8_t *)(uintptr_t)loan->address + offset;

    sim_check(offset + rs_iov_size(parts, count) <= loan->size, "a copy runs past its loan");
    end->forbidden |= sim_one_in(64);

    bool works = !end->forbidden && !sim_one_in(16) && !end->other->closed &&
                 loan->pass == pass_for(end->other, use, loan);
    sim_trace("p%u %s to %s a loan on link %u", end->process->number, works ? "manages" : "fails",
              use == RS_LOAN_TO_READ ? "read" : "write", end->number);
    for (size_t i = 0; i < count; theirs += parts[i++].iov_len) {
        if (use == RS_LOAN_TO_READ && works)
            memcpy(parts[i].iov_base, theirs, parts[i].iov_len);
        else if (use == RS_LOAN_TO_READ && sim_one_in(2))
            memset(parts[i].iov_base, GARBAGE, parts[i].iov_len);
        else if (use == RS_LOAN_TO_WRITE && works)
            memcpy(theirs, parts[i].iov_base, parts[i].iov_len);
    }
    return works;
}

const struct rs_loan_ops *sim_choose_loans(void)
{
    static struct rs_loan_ops ops = {possible, lend, recall, copy, 0, 0};

    ops.loan_size = sim_spread(sim_plan.largest / 8, sim_plan.largest);
    ops.least_when_busy = sim_spread(1, sim_plan.largest);
    return sim_one_in(4) ? NULL : &ops;
}
