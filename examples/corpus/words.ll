; ModuleID = 'words.c'
source_filename = "words.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.entry = type { [16 x i8], i32 }

@__const.main.text = private unnamed_addr constant [102 x i8] c"snow that lasts a summer is firn and firn that lasts a century is ice and ice that moves is a glacier\00", align 16
@.str = private unnamed_addr constant [2 x i8] c" \00", align 1
@table = internal global [64 x %struct.entry] zeroinitializer, align 16
@.str.1 = private unnamed_addr constant [7 x i8] c"%d %s\0A\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
  %1 = alloca i32, align 4
  %2 = alloca [102 x i8], align 16
  %3 = alloca ptr, align 8
  %4 = alloca ptr, align 8
  %5 = alloca i32, align 4
  store i32 0, ptr %1, align 4
  call void @llvm.lifetime.start.p0(ptr %2) #6
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %2, ptr align 16 @__const.main.text, i64 102, i1 false)
  call void @llvm.lifetime.start.p0(ptr %3) #6
  %6 = getelementptr inbounds [102 x i8], ptr %2, i64 0, i64 0
  %7 = call ptr @strtok(ptr noundef %6, ptr noundef @.str) #6
  store ptr %7, ptr %3, align 8, !tbaa !8
  br label %8

8:                                                ; preds = %24, %0
  %9 = load ptr, ptr %3, align 8, !tbaa !8
  %10 = icmp ne ptr %9, null
  br i1 %10, label %12, label %11

11:                                               ; preds = %8
  call void @llvm.lifetime.end.p0(ptr %3) #6
  br label %26

12:                                               ; preds = %8
  call void @llvm.lifetime.start.p0(ptr %4) #6
  %13 = load ptr, ptr %3, align 8, !tbaa !8
  %14 = call ptr @find(ptr noundef %13)
  store ptr %14, ptr %4, align 8, !tbaa !11
  %15 = load ptr, ptr %4, align 8, !tbaa !11
  %16 = getelementptr inbounds nuw %struct.entry, ptr %15, i32 0, i32 0
  %17 = getelementptr inbounds [16 x i8], ptr %16, i64 0, i64 0
  %18 = load ptr, ptr %3, align 8, !tbaa !8
  %19 = call ptr @strcpy(ptr noundef %17, ptr noundef %18) #6
  %20 = load ptr, ptr %4, align 8, !tbaa !11
  %21 = getelementptr inbounds nuw %struct.entry, ptr %20, i32 0, i32 1
  %22 = load i32, ptr %21, align 4, !tbaa !13
  %23 = add nsw i32 %22, 1
  store i32 %23, ptr %21, align 4, !tbaa !13
  call void @llvm.lifetime.end.p0(ptr %4) #6
  br label %24

24:                                               ; preds = %12
  %25 = call ptr @strtok(ptr noundef null, ptr noundef @.str) #6
  store ptr %25, ptr %3, align 8, !tbaa !8
  br label %8, !llvm.loop !15

26:                                               ; preds = %11
  call void @qsort(ptr noundef @table, i64 noundef 64, i64 noundef 20, ptr noundef @most_common_first)
  call void @llvm.lifetime.start.p0(ptr %5) #6
  store i32 0, ptr %5, align 4, !tbaa !4
  br label %27

27:                                               ; preds = %43, %26
  %28 = load i32, ptr %5, align 4, !tbaa !4
  %29 = icmp slt i32 %28, 4
  br i1 %29, label %31, label %30

30:                                               ; preds = %27
  call void @llvm.lifetime.end.p0(ptr %5) #6
  br label %46

31:                                               ; preds = %27
  %32 = load i32, ptr %5, align 4, !tbaa !4
  %33 = sext i32 %32 to i64
  %34 = getelementptr inbounds [64 x %struct.entry], ptr @table, i64 0, i64 %33
  %35 = getelementptr inbounds nuw %struct.entry, ptr %34, i32 0, i32 1
  %36 = load i32, ptr %35, align 4, !tbaa !13
  %37 = load i32, ptr %5, align 4, !tbaa !4
  %38 = sext i32 %37 to i64
  %39 = getelementptr inbounds [64 x %struct.entry], ptr @table, i64 0, i64 %38
  %40 = getelementptr inbounds nuw %struct.entry, ptr %39, i32 0, i32 0
  %41 = getelementptr inbounds [16 x i8], ptr %40, i64 0, i64 0
  %42 = call i32 (ptr, ...) @printf(ptr noundef @.str.1, i32 noundef %36, ptr noundef %41)
  br label %43

43:                                               ; preds = %31
  %44 = load i32, ptr %5, align 4, !tbaa !4
  %45 = add nsw i32 %44, 1
  store i32 %45, ptr %5, align 4, !tbaa !4
  br label %27, !llvm.loop !17

46:                                               ; preds = %30
  call void @llvm.lifetime.end.p0(ptr %2) #6
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #2

; Function Attrs: nounwind
declare ptr @strtok(ptr noundef, ptr noundef) #3

; Function Attrs: nounwind uwtable
define internal ptr @find(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i32, align 4
  store ptr %0, ptr %2, align 8, !tbaa !8
  call void @llvm.lifetime.start.p0(ptr %3) #6
  %4 = load ptr, ptr %2, align 8, !tbaa !8
  %5 = call i32 @hash(ptr noundef %4)
  %6 = urem i32 %5, 64
  store i32 %6, ptr %3, align 4, !tbaa !4
  br label %7

7:                                                ; preds = %25, %1
  %8 = load i32, ptr %3, align 4, !tbaa !4
  %9 = zext i32 %8 to i64
  %10 = getelementptr inbounds nuw [64 x %struct.entry], ptr @table, i64 0, i64 %9
  %11 = getelementptr inbounds nuw %struct.entry, ptr %10, i32 0, i32 1
  %12 = load i32, ptr %11, align 4, !tbaa !13
  %13 = icmp ne i32 %12, 0
  br i1 %13, label %14, label %23

14:                                               ; preds = %7
  %15 = load i32, ptr %3, align 4, !tbaa !4
  %16 = zext i32 %15 to i64
  %17 = getelementptr inbounds nuw [64 x %struct.entry], ptr @table, i64 0, i64 %16
  %18 = getelementptr inbounds nuw %struct.entry, ptr %17, i32 0, i32 0
  %19 = getelementptr inbounds [16 x i8], ptr %18, i64 0, i64 0
  %20 = load ptr, ptr %2, align 8, !tbaa !8
  %21 = call i32 @strcmp(ptr noundef %19, ptr noundef %20) #7
  %22 = icmp ne i32 %21, 0
  br label %23

23:                                               ; preds = %14, %7
  %24 = phi i1 [ false, %7 ], [ %22, %14 ]
  br i1 %24, label %25, label %29

25:                                               ; preds = %23
  %26 = load i32, ptr %3, align 4, !tbaa !4
  %27 = add i32 %26, 1
  %28 = urem i32 %27, 64
  store i32 %28, ptr %3, align 4, !tbaa !4
  br label %7, !llvm.loop !18

29:                                               ; preds = %23
  %30 = load i32, ptr %3, align 4, !tbaa !4
  %31 = zext i32 %30 to i64
  %32 = getelementptr inbounds nuw [64 x %struct.entry], ptr @table, i64 0, i64 %31
  call void @llvm.lifetime.end.p0(ptr %3) #6
  ret ptr %32
}

; Function Attrs: nounwind
declare ptr @strcpy(ptr noundef, ptr noundef) #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare void @qsort(ptr noundef, i64 noundef, i64 noundef, ptr noundef) #4

; Function Attrs: nounwind uwtable
define internal i32 @most_common_first(ptr noundef %0, ptr noundef %1) #0 {
  %3 = alloca ptr, align 8
  %4 = alloca ptr, align 8
  %5 = alloca ptr, align 8
  %6 = alloca ptr, align 8
  store ptr %0, ptr %3, align 8, !tbaa !19
  store ptr %1, ptr %4, align 8, !tbaa !19
  call void @llvm.lifetime.start.p0(ptr %5) #6
  %7 = load ptr, ptr %3, align 8, !tbaa !19
  store ptr %7, ptr %5, align 8, !tbaa !11
  call void @llvm.lifetime.start.p0(ptr %6) #6
  %8 = load ptr, ptr %4, align 8, !tbaa !19
  store ptr %8, ptr %6, align 8, !tbaa !11
  %9 = load ptr, ptr %5, align 8, !tbaa !11
  %10 = getelementptr inbounds nuw %struct.entry, ptr %9, i32 0, i32 1
  %11 = load i32, ptr %10, align 4, !tbaa !13
  %12 = load ptr, ptr %6, align 8, !tbaa !11
  %13 = getelementptr inbounds nuw %struct.entry, ptr %12, i32 0, i32 1
  %14 = load i32, ptr %13, align 4, !tbaa !13
  %15 = icmp ne i32 %11, %14
  br i1 %15, label %16, label %24

16:                                               ; preds = %2
  %17 = load ptr, ptr %6, align 8, !tbaa !11
  %18 = getelementptr inbounds nuw %struct.entry, ptr %17, i32 0, i32 1
  %19 = load i32, ptr %18, align 4, !tbaa !13
  %20 = load ptr, ptr %5, align 8, !tbaa !11
  %21 = getelementptr inbounds nuw %struct.entry, ptr %20, i32 0, i32 1
  %22 = load i32, ptr %21, align 4, !tbaa !13
  %23 = sub nsw i32 %19, %22
  br label %32

24:                                               ; preds = %2
  %25 = load ptr, ptr %5, align 8, !tbaa !11
  %26 = getelementptr inbounds nuw %struct.entry, ptr %25, i32 0, i32 0
  %27 = getelementptr inbounds [16 x i8], ptr %26, i64 0, i64 0
  %28 = load ptr, ptr %6, align 8, !tbaa !11
  %29 = getelementptr inbounds nuw %struct.entry, ptr %28, i32 0, i32 0
  %30 = getelementptr inbounds [16 x i8], ptr %29, i64 0, i64 0
  %31 = call i32 @strcmp(ptr noundef %27, ptr noundef %30) #7
  br label %32

32:                                               ; preds = %24, %16
  %33 = phi i32 [ %23, %16 ], [ %31, %24 ]
  call void @llvm.lifetime.end.p0(ptr %6) #6
  call void @llvm.lifetime.end.p0(ptr %5) #6
  ret i32 %33
}

declare i32 @printf(ptr noundef, ...) #4

; Function Attrs: nounwind uwtable
define internal i32 @hash(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i32, align 4
  store ptr %0, ptr %2, align 8, !tbaa !8
  call void @llvm.lifetime.start.p0(ptr %3) #6
  store i32 -2128831035, ptr %3, align 4, !tbaa !4
  br label %4

4:                                                ; preds = %8, %1
  %5 = load ptr, ptr %2, align 8, !tbaa !8
  %6 = load i8, ptr %5, align 1, !tbaa !20
  %7 = icmp ne i8 %6, 0
  br i1 %7, label %8, label %16

8:                                                ; preds = %4
  %9 = load i32, ptr %3, align 4, !tbaa !4
  %10 = load ptr, ptr %2, align 8, !tbaa !8
  %11 = getelementptr inbounds nuw i8, ptr %10, i32 1
  store ptr %11, ptr %2, align 8, !tbaa !8
  %12 = load i8, ptr %10, align 1, !tbaa !20
  %13 = zext i8 %12 to i32
  %14 = xor i32 %9, %13
  %15 = mul i32 %14, 16777619
  store i32 %15, ptr %3, align 4, !tbaa !4
  br label %4, !llvm.loop !21

16:                                               ; preds = %4
  %17 = load i32, ptr %3, align 4, !tbaa !4
  call void @llvm.lifetime.end.p0(ptr %3) #6
  ret i32 %17
}

; Function Attrs: nounwind willreturn memory(read)
declare i32 @strcmp(ptr noundef, ptr noundef) #5

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #4 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #5 = { nounwind willreturn memory(read) "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #6 = { nounwind }
attributes #7 = { nounwind willreturn memory(read) }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"p1 omnipotent char", !10, i64 0}
!10 = !{!"any pointer", !6, i64 0}
!11 = !{!12, !12, i64 0}
!12 = !{!"p1 _ZTS5entry", !10, i64 0}
!13 = !{!14, !5, i64 16}
!14 = !{!"entry", !6, i64 0, !5, i64 16}
!15 = distinct !{!15, !16}
!16 = !{!"llvm.loop.mustprogress"}
!17 = distinct !{!17, !16}
!18 = distinct !{!18, !16}
!19 = !{!10, !10, i64 0}
!20 = !{!6, !6, i64 0}
!21 = distinct !{!21, !16}
