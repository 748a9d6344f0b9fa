declare void @llvm.dbg.declare(metadata, metadata, metadata)

!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!14}
!10 = distinct !DICompileUnit(language: DW_LANG_C99, file: !11, emissionKind: FullDebug)
!11 = !DIFile(filename: "nests.c", directory: "")
!12 = !DISubroutineType(types: !{})
!13 = !DIBasicType(name: "byte", size: 8, encoding: DW_ATE_signed)
!14 = !{i32 2, !"Debug Info Version", i32 3}

