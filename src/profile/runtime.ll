; What an instrumented program needs beside its counters. `file.rs` describes the file that it writes.
;
; Every unit brings a copy, and the linker keeps one for each folder in each program or shared library. Firn puts the
; folder's path in place of FOLDER_TEXT and FOLDER_BYTES, and a hash of it in place of FOLDER_KEY.

$__firn_profile_FOLDER_KEY = comdat any

@__start_firn_functions = external hidden global [0 x i8]
@__stop_firn_functions = external hidden global [0 x i8]
@__start_firn_counts = external hidden global [0 x i8]
@__stop_firn_counts = external hidden global [0 x i8]

; The buckets of the indirect call that is under way, if any.
@__firn_indirect_call = linkonce_odr hidden global ptr null, align 8
@__firn_started_FOLDER_KEY = linkonce_odr hidden global i8 0, comdat($__firn_profile_FOLDER_KEY)

@folder = private constant [FOLDER_BYTES x i8] c"FOLDER_TEXT"
@name = private constant [19 x i8] c"%s/%016lx.firnprof\00"
@complaint = private constant [33 x i8] c"cannot write the profile %s: %m\0A\00"

@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 100, ptr @__firn_start_FOLDER_KEY, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 100, ptr @__firn_finish_FOLDER_KEY, ptr null }]

define linkonce_odr hidden void @__firn_start_FOLDER_KEY() #0 comdat($__firn_profile_FOLDER_KEY) {
  %was = atomicrmw xchg ptr @__firn_started_FOLDER_KEY, i8 1 monotonic
  %is_first = icmp eq i8 %was, 0
  br i1 %is_first, label %first, label %done
first:
  call i32 @pthread_atfork(ptr null, ptr null, ptr @__firn_forget_FOLDER_KEY)
  br label %done
done:
  ret void
}

; What came before a fork is the parent's to report.
define linkonce_odr hidden void @__firn_forget_FOLDER_KEY() #0 comdat($__firn_profile_FOLDER_KEY) {
  %start = ptrtoint ptr @__start_firn_counts to i64
  %stop = ptrtoint ptr @__stop_firn_counts to i64
  %bytes = sub i64 %stop, %start
  call ptr @memset(ptr @__start_firn_counts, i32 0, i64 %bytes)
  ret void
}

define linkonce_odr hidden void @__firn_finish_FOLDER_KEY() #0 comdat($__firn_profile_FOLDER_KEY) {
  %path = alloca [4096 x i8]
  %was = atomicrmw xchg ptr @__firn_started_FOLDER_KEY, i8 0 monotonic
  %is_first = icmp ne i8 %was, 0
  br i1 %is_first, label %measure, label %done

measure:
  %functions = ptrtoint ptr @__start_firn_functions to i64
  %functions_end = ptrtoint ptr @__stop_firn_functions to i64
  %function_bytes = sub i64 %functions_end, %functions
  %counts = ptrtoint ptr @__start_firn_counts to i64
  %counts_end = ptrtoint ptr @__stop_firn_counts to i64
  %count_bytes = sub i64 %counts_end, %counts
  %first_count = add i64 %function_bytes, 48
  %size = add i64 %first_count, %count_bytes
  br label %hash_word
hash_word:
  %hashed = phi i64 [ 0, %measure ], [ %hashed_next, %hash_word ]
  %hash_so_far = phi i64 [ 0, %measure ], [ %hash, %hash_word ]
  %word_address = getelementptr i8, ptr @__start_firn_functions, i64 %hashed
  %word = load i64, ptr %word_address
  %turned = call i64 @llvm.fshl.i64(i64 %hash_so_far, i64 %hash_so_far, i64 5)
  %mixed = xor i64 %turned, %word
  %hash = mul i64 %mixed, 1099511628211
  %hashed_next = add i64 %hashed, 8
  %has_words = icmp ult i64 %hashed_next, %function_bytes
  br i1 %has_words, label %hash_word, label %name_file

name_file:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %path, i64 4096, ptr @name, ptr @folder, i64 %hash)
  br label %find_slash
find_slash:
  %searched = phi ptr [ %path, %name_file ], [ %slash, %make_folder ]
  %rest = getelementptr i8, ptr %searched, i64 1
  %slash = call ptr @strchr(ptr %rest, i32 47)
  %is_last = icmp eq ptr %slash, null
  br i1 %is_last, label %open, label %make_folder
make_folder:
  store i8 0, ptr %slash
  call i32 @mkdir(ptr %path, i32 511)
  store i8 47, ptr %slash
  br label %find_slash

open:
  ; O_RDWR | O_CREAT | O_CLOEXEC, and then LOCK_EX, so that programs that end at the same time take turns.
  %file = call i32 (ptr, i32, ...) @open(ptr %path, i32 524354, i32 438)
  %is_open = icmp sge i32 %file, 0
  br i1 %is_open, label %reserve, label %complain
reserve:
  call i32 @flock(i32 %file, i32 2)
  ; A full disk must show here, and not as a signal when the mapping is written.
  %error = call i32 @posix_fallocate(i32 %file, i64 0, i64 %size)
  %errno = call ptr @__errno_location()
  store i32 %error, ptr %errno
  %has_room = icmp eq i32 %error, 0
  br i1 %has_room, label %map, label %complain
map:
  %header = call ptr @mmap(ptr null, i64 %size, i32 3, i32 1, i32 %file, i64 0)
  %is_mapped = icmp ne ptr %header, inttoptr (i64 -1 to ptr)
  br i1 %is_mapped, label %describe, label %complain

describe:
  store i64 3559658245258897734, ptr %header
  %field_1 = getelementptr i64, ptr %header, i64 1
  store i64 %function_bytes, ptr %field_1
  %field_2 = getelementptr i64, ptr %header, i64 2
  store i64 %count_bytes, ptr %field_2
  %field_3 = getelementptr i64, ptr %header, i64 3
  %distance = sub i64 %counts, %functions
  store i64 %distance, ptr %field_3
  %field_4 = getelementptr i64, ptr %header, i64 4
  store i64 %hash, ptr %field_4
  %sum_address = getelementptr i64, ptr %header, i64 5
  %descriptions = getelementptr i64, ptr %header, i64 6
  call ptr @memcpy(ptr %descriptions, ptr @__start_firn_functions, i64 %function_bytes)
  %totals = getelementptr i8, ptr %header, i64 %first_count
  %old_sum = load i64, ptr %sum_address
  br label %add_count
add_count:
  %added = phi i64 [ 0, %describe ], [ %added_next, %add_count ]
  %sum_so_far = phi i64 [ %old_sum, %describe ], [ %sum, %add_count ]
  %count_address = getelementptr i8, ptr @__start_firn_counts, i64 %added
  %count = load volatile i64, ptr %count_address
  %total_address = getelementptr i8, ptr %totals, i64 %added
  %old_total = load i64, ptr %total_address
  %total = add i64 %old_total, %count
  store i64 %total, ptr %total_address
  %sum = add i64 %sum_so_far, %count
  %added_next = add i64 %added, 8
  %has_counts = icmp ult i64 %added_next, %count_bytes
  br i1 %has_counts, label %add_count, label %unmap
unmap:
  store i64 %sum, ptr %sum_address
  call i32 @munmap(ptr %header, i64 %size)
  br label %close

complain:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @complaint, ptr %path)
  br label %close
close:
  call i32 @close(i32 %file)
  br label %done
done:
  ret void
}

declare ptr @__errno_location()
declare i32 @close(i32)
declare i32 @dprintf(i32, ptr, ...)
declare i32 @flock(i32, i32)
declare ptr @memcpy(ptr, ptr, i64)
declare ptr @memset(ptr, i32, i64)
declare i32 @mkdir(ptr, i32)
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @munmap(ptr, i64)
declare i32 @open(ptr, i32, ...)
declare i32 @posix_fallocate(i32, i64, i64)
declare i32 @pthread_atfork(ptr, ptr, ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare ptr @strchr(ptr, i32)
declare i64 @llvm.fshl.i64(i64, i64, i64)

attributes #0 = { nounwind uwtable }

; The unit may be one for CET.
!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
