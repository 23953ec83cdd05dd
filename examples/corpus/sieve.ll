; ModuleID = 'sieve.c'
source_filename = "sieve.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@.str = private unnamed_addr constant [26 x i8] c"%u primes, widest gap %u\0A\00", align 1
@composite = internal global [125000 x i8] zeroinitializer, align 16

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  %3 = alloca i32, align 4
  %4 = alloca i32, align 4
  %5 = alloca i32, align 4
  store i32 0, ptr %1, align 4
  call void @llvm.lifetime.start.p0(ptr %2) #3
  store i32 0, ptr %2, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %3) #3
  store i32 2, ptr %3, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %4) #3
  store i32 0, ptr %4, align 4, !tbaa !4
  call void @sieve()
  call void @llvm.lifetime.start.p0(ptr %5) #3
  store i32 2, ptr %5, align 4, !tbaa !4
  br label %6

6:                                                ; preds = %29, %0
  %7 = load i32, ptr %5, align 4, !tbaa !4
  %8 = icmp ult i32 %7, 1000000
  br i1 %8, label %10, label %9

9:                                                ; preds = %6
  call void @llvm.lifetime.end.p0(ptr %5) #3
  br label %32

10:                                               ; preds = %6
  %11 = load i32, ptr %5, align 4, !tbaa !4
  %12 = call i32 @is_marked(i32 noundef %11)
  %13 = icmp ne i32 %12, 0
  br i1 %13, label %14, label %15

14:                                               ; preds = %10
  br label %29

15:                                               ; preds = %10
  %16 = load i32, ptr %2, align 4, !tbaa !4
  %17 = add i32 %16, 1
  store i32 %17, ptr %2, align 4, !tbaa !4
  %18 = load i32, ptr %5, align 4, !tbaa !4
  %19 = load i32, ptr %3, align 4, !tbaa !4
  %20 = sub i32 %18, %19
  %21 = load i32, ptr %4, align 4, !tbaa !4
  %22 = icmp ugt i32 %20, %21
  br i1 %22, label %23, label %27

23:                                               ; preds = %15
  %24 = load i32, ptr %5, align 4, !tbaa !4
  %25 = load i32, ptr %3, align 4, !tbaa !4
  %26 = sub i32 %24, %25
  store i32 %26, ptr %4, align 4, !tbaa !4
  br label %27

27:                                               ; preds = %23, %15
  %28 = load i32, ptr %5, align 4, !tbaa !4
  store i32 %28, ptr %3, align 4, !tbaa !4
  br label %29

29:                                               ; preds = %27, %14
  %30 = load i32, ptr %5, align 4, !tbaa !4
  %31 = add i32 %30, 1
  store i32 %31, ptr %5, align 4, !tbaa !4
  br label %6, !llvm.loop !8

32:                                               ; preds = %9
  %33 = load i32, ptr %2, align 4, !tbaa !4
  %34 = load i32, ptr %4, align 4, !tbaa !4
  %35 = call i32 (ptr, ...) @printf(ptr noundef @.str, i32 noundef %33, i32 noundef %34)
  call void @llvm.lifetime.end.p0(ptr %4) #3
  call void @llvm.lifetime.end.p0(ptr %3) #3
  call void @llvm.lifetime.end.p0(ptr %2) #3
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define internal void @sieve() #0 {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  %3 = alloca i32, align 4
  call void @llvm.lifetime.start.p0(ptr %1) #3
  store i32 2, ptr %1, align 4, !tbaa !4
  br label %4

4:                                                ; preds = %30, %0
  %5 = load i32, ptr %1, align 4, !tbaa !4
  %6 = load i32, ptr %1, align 4, !tbaa !4
  %7 = mul i32 %5, %6
  %8 = icmp ult i32 %7, 1000000
  br i1 %8, label %10, label %9

9:                                                ; preds = %4
  store i32 2, ptr %2, align 4
  call void @llvm.lifetime.end.p0(ptr %1) #3
  br label %33

10:                                               ; preds = %4
  %11 = load i32, ptr %1, align 4, !tbaa !4
  %12 = call i32 @is_marked(i32 noundef %11)
  %13 = icmp ne i32 %12, 0
  br i1 %13, label %29, label %14

14:                                               ; preds = %10
  call void @llvm.lifetime.start.p0(ptr %3) #3
  %15 = load i32, ptr %1, align 4, !tbaa !4
  %16 = load i32, ptr %1, align 4, !tbaa !4
  %17 = mul i32 %15, %16
  store i32 %17, ptr %3, align 4, !tbaa !4
  br label %18

18:                                               ; preds = %24, %14
  %19 = load i32, ptr %3, align 4, !tbaa !4
  %20 = icmp ult i32 %19, 1000000
  br i1 %20, label %22, label %21

21:                                               ; preds = %18
  store i32 5, ptr %2, align 4
  call void @llvm.lifetime.end.p0(ptr %3) #3
  br label %28

22:                                               ; preds = %18
  %23 = load i32, ptr %3, align 4, !tbaa !4
  call void @mark(i32 noundef %23)
  br label %24

24:                                               ; preds = %22
  %25 = load i32, ptr %1, align 4, !tbaa !4
  %26 = load i32, ptr %3, align 4, !tbaa !4
  %27 = add i32 %26, %25
  store i32 %27, ptr %3, align 4, !tbaa !4
  br label %18, !llvm.loop !10

28:                                               ; preds = %21
  br label %29

29:                                               ; preds = %28, %10
  br label %30

30:                                               ; preds = %29
  %31 = load i32, ptr %1, align 4, !tbaa !4
  %32 = add i32 %31, 1
  store i32 %32, ptr %1, align 4, !tbaa !4
  br label %4, !llvm.loop !11

33:                                               ; preds = %9
  ret void
}

; Function Attrs: nounwind uwtable
define internal i32 @is_marked(i32 noundef %0) #0 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4, !tbaa !4
  %3 = load i32, ptr %2, align 4, !tbaa !4
  %4 = udiv i32 %3, 8
  %5 = zext i32 %4 to i64
  %6 = getelementptr inbounds nuw [125000 x i8], ptr @composite, i64 0, i64 %5
  %7 = load i8, ptr %6, align 1, !tbaa !12
  %8 = zext i8 %7 to i32
  %9 = load i32, ptr %2, align 4, !tbaa !4
  %10 = urem i32 %9, 8
  %11 = ashr i32 %8, %10
  %12 = and i32 %11, 1
  ret i32 %12
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare i32 @printf(ptr noundef, ...) #2

; Function Attrs: nounwind uwtable
define internal void @mark(i32 noundef %0) #0 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4, !tbaa !4
  %3 = load i32, ptr %2, align 4, !tbaa !4
  %4 = urem i32 %3, 8
  %5 = shl i32 1, %4
  %6 = load i32, ptr %2, align 4, !tbaa !4
  %7 = udiv i32 %6, 8
  %8 = zext i32 %7 to i64
  %9 = getelementptr inbounds nuw [125000 x i8], ptr @composite, i64 0, i64 %8
  %10 = load i8, ptr %9, align 1, !tbaa !12
  %11 = zext i8 %10 to i32
  %12 = or i32 %11, %5
  %13 = trunc i32 %12 to i8
  store i8 %13, ptr %9, align 1, !tbaa !12
  ret void
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nounwind }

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
!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.mustprogress"}
!10 = distinct !{!10, !9}
!11 = distinct !{!11, !9}
!12 = !{!6, !6, i64 0}
