/* Runs a fuzz target on its corpus, with any compiler: one input a line, in hexadecimal. */
#include "fuzz.h"

static void replay(const char *line, size_t length)
{
    size_t size = length / 2;
    uint8_t *input = malloc(rs_max(size, 1));

    REQUIRE(input);
    for (size_t i = 0; i < size; i++) {
        char *end;
        char digits[] = {line[2 * i], line[2 * i + 1], '\0'};

        input[i] = (uint8_t)strtoul(digits, &end, 16);
        REQUIRE(*end == '\0');
    }
    LLVMFuzzerTestOneInput(input, size);
    free(input);
}

int main(int argc, char **argv)
{
    FILE *corpus = argc == 2 ? fopen(argv[1], "r") : NULL;
    char *line = NULL;
    size_t room = 0, count = 0;

    if (!corpus) {
        fprintf(stderr, "usage: %s CORPUS.hex\n", argv[0]);
        return 2;
    }
    for (; getline(&line, &room, corpus) > 0; count++)
        replay(line, strcspn(line, "\r\n"));
    free(line);
    fclose(corpus);
    printf("replayed %zu inputs\n", count);
    return count > 0 ? 0 : 1;
}
