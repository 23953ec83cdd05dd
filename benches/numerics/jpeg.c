// Compresses or decompresses a picture for a while and prints a checksum. Without an argument it prints what it can do.
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

enum { SIDE = 1024, ROUNDS = 25 };

static unsigned char picture[SIDE][3 * SIDE], *file;
static unsigned long size;
static struct jpeg_error_mgr errors;

static void paint(void) {
    unsigned noise = 1;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < 3 * SIDE; x++) {
            noise = noise * 1664525 + 1013904223;
            picture[y][x] = (x * x / 900 + y * (x % 3 + 1) / 2) % 200 + (noise >> 28);
        }
}

static void compress(void) {
    struct jpeg_compress_struct job = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&job);
    jpeg_mem_dest(&job, &file, &size);
    job.image_width = job.image_height = SIDE, job.input_components = 3, job.in_color_space = JCS_RGB;
    jpeg_set_defaults(&job);
    jpeg_set_quality(&job, 90, TRUE);
    jpeg_start_compress(&job, TRUE);
    while (job.next_scanline < SIDE) jpeg_write_scanlines(&job, &(JSAMPROW){picture[job.next_scanline]}, 1);
    jpeg_finish_compress(&job);
    jpeg_destroy_compress(&job);
}

static void decompress(void) {
    struct jpeg_decompress_struct job = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&job);
    jpeg_mem_src(&job, file, size);
    jpeg_read_header(&job, TRUE);
    jpeg_start_decompress(&job);
    while (job.output_scanline < SIDE) jpeg_read_scanlines(&job, &(JSAMPROW){picture[job.output_scanline]}, 1);
    jpeg_finish_decompress(&job);
    jpeg_destroy_decompress(&job);
}

int main(int count, char **arguments) {
    if (count == 1) return puts("compress decompress") < 0;
    paint();
    compress();
    for (int round = 0; round < ROUNDS; round++) (strcmp(arguments[1], "compress") ? decompress : compress)();
    unsigned long sum = size;
    for (int y = 0; y < SIDE; y++) sum = 31 * sum + picture[y][y];
    printf("%lx\n", sum);
}
