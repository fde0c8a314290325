/* Many ranks, all talking to all, with too little of something. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "suite.h"

enum { RANKS_MOST = 80, SECONDS = 100 };

struct job {
    size_t ranks, message_size;
    rlim_t descriptors;
    struct card cards[RANKS_MOST];
};

/* Shared with the members. */
static struct job *job;

static void limit_descriptors(struct node *self UNUSED, size_t size UNUSED, uint64_t limit)
{
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}));
}

static void insert_all(struct node *self, size_t size UNUSED, uint64_t rank UNUSED)
{
    for (size_t i = 0; i < job->ranks; i++)
        CHECK_EQ(node_insert(self, &job->cards[i]), i);
}

static void all_to_all(struct node *self, size_t size, uint64_t rank)
{
    static struct op sends[RANKS_MOST], receives[RANKS_MOST];
    uint8_t *in[RANKS_MOST];
    for (size_t step = 1; step < job->ranks; step++) {
        size_t other = (rank + step) % job->ranks;
        uint8_t *out = buffer_patterned(size, rank * RANKS_MOST + other);
        in[step] = buffer_blank(size);
        POST(fi_trecv(self->ep, in[step], size, NULL, other, 1, 0, expect(&receives[step])));
        POST(fi_tsend(self->ep, out, size, NULL, other, 1, expect(&sends[step])));
    }
    for (size_t step = 1; step < job->ranks; step++) {
        trying("rank %ju, step %zu", (uintmax_t)rank, step);
        WAIT_WITHIN(SECONDS, is_done(&receives[step]) && is_done(&sends[step]));
        FINISH(&receives[step]);
        FINISH(&sends[step]);
        CHECK_PATTERN(in[step], size, (rank + step) % job->ranks * RANKS_MOST + rank);
    }
}

static void have_all_do(struct member **members, member_task *task)
{
    for (size_t rank = 0; rank < job->ranks; rank++)
        member_begin(members[rank], task, job->message_size, rank);
    for (size_t rank = 0; rank < job->ranks; rank++)
        member_finish(members[rank]);
}

/* libfabric is slow to start, so the members inherit it started. */
static void load_providers(void)
{
    struct fi_info *hints = node_hints(NULL), *info;
    CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
    fi_freeinfo(hints);
    fi_freeinfo(info);
}

/* Odd ranks are on LOCAL, and even ones on the given host. */
static void run_job(struct job wanted, const char *host)
{
    job = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(job != MAP_FAILED);
    *job = wanted;
    load_providers();
    struct member *members[RANKS_MOST];
    for (size_t rank = 0; rank < job->ranks; rank++) {
        members[rank] = member_start(rank % 2 ? LOCAL : host);
        if (job->descriptors)
            member_do(members[rank], limit_descriptors, 0, job->descriptors);
        member_open(members[rank]);
        job->cards[rank] = members[rank]->card;
    }
    have_all_do(members, insert_all);
    /* The second round needs whatever links the first had to give up. */
    have_all_do(members, all_to_all);
    have_all_do(members, all_to_all);
}

TEST(sixteen_ranks_share_memory_in_a_tiny_dev_shm)
{
    CHECK_AT_MOST(number_from(LOCAL, "df -k --output=size /dev/shm | tail -n 1"), 1024);
    run_job((struct job){.ranks = 16, .message_size = 200 * KIB}, LOCAL);
    CHECK_EQ(log_count("peer [^ ]+ over shm"), 16 * 15);
    CHECK_EQ(log_count_complaints(), 0);
}

TEST(eighty_ranks_have_sixty_four_descriptors_each)
{
    run_job((struct job){.ranks = 80, .message_size = MEDIUM, .descriptors = 64}, REMOTE);
    CHECK_EQ(log_count("^ripstop.h1:.*peer h2:[0-9]+ over tcp"), 40 * 40);
    /* With no descriptor to spare for a ring, neighbours may use TCP for a time. */
    CHECK(log_count("peer [^ ]+ over (shm|tcp)") >= 80 * 79);
}

/* There are 256 connections between the hosts, so each port must serve several. */
TEST(a_hundred_ephemeral_ports_are_enough)
{
    on(LOCAL, "echo 40000 40099 >/proc/sys/net/ipv4/ip_local_port_range");
    on(REMOTE, "echo 40000 40099 >/proc/sys/net/ipv4/ip_local_port_range");
    run_job((struct job){.ranks = 32, .message_size = MEDIUM}, REMOTE);
    CHECK_EQ(log_count("peer [^ ]+ over tcp"), 32 * 16);
    CHECK_EQ(log_count_complaints(), 0);
}
